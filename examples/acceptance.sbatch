#!/bin/bash
# Accepts a set of nodes: conformance, every pair of hosts, and collectives against limits.
# For more nodes: sbatch --nodes=64 acceptance.sbatch
#SBATCH --job-name=ginbench-acceptance
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=30

# Settings for your site. Add a partition, an account or GPUs above, or on sbatch's command line.
ginbench=${GINBENCH:-ginbench}
limits=${LIMITS:-limits.toml}
results=${RESULTS:-acceptance-$SLURM_JOB_ID}

set -u
mkdir -p "$results" || exit
failed=()
srun "$ginbench" check --format junit >"$results/check.xml" || failed+=(check)
srun "$ginbench" pairs --between hosts --store "$results" || failed+=(pairs)
for collective in all_reduce all_gather alltoall; do
	srun "$ginbench" "$collective" -b 1K -e 16M -f 128 --store "$results" || failed+=("$collective")
done
"$ginbench" compare --limits "$limits" "$results" || failed+=(limits)
"$ginbench" report "$results" --limits "$limits" -o "$results/report.html" || failed+=(report)

if ((${#failed[@]})); then
	echo "not accepted: ${failed[*]}; see $results"
	exit 1
fi
echo "accepted; see $results/report.html"
