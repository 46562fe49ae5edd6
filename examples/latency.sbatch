#!/bin/bash
# Latency between two nodes.
#SBATCH --job-name=ginbench-latency
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=10

# Settings for your site. Add a partition, an account or GPUs above, or on sbatch's command line.
ginbench=${GINBENCH:-ginbench}

set -euo pipefail
srun "$ginbench" --require_hosts 2
srun "$ginbench" pingpong --gin_op put -b 8 -e 4M -J "latency-$SLURM_JOB_ID.json"
