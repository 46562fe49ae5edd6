#!/bin/bash
# Launches several times, stores the records, writes the report, and compares them with the night that was accepted and
# with the last one that passed. So a regression fails every night until it is mended, or until someone accepts the
# latest night, or an earlier one, as the new level:
#   bash nightly.sbatch accept [NIGHT]
#SBATCH --job-name=ginbench-nightly
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=30

# Settings for your site. Add a partition, an account or GPUs above, or on sbatch's command line.
ginbench=${GINBENCH:-ginbench}
store=${STORE:-ginbench-store}
launches=${LAUNCHES:-10}
benchmarks=("pingpong" "all_reduce -b 8 -e 2M -f 512")

set -u
# The store has a folder for each night. Its hidden files .latest, .passed and .accepted each name one.
accept() {
	if [ -z "$1" ] || [ ! -d "$store/$1" ]; then
		echo "there is no such night in $store" >&2
		return 1
	fi
	echo "$1" | tee "$store/.passed" >"$store/.accepted" && echo "accepted $1 as the baseline"
}

if [ "${1-}" = accept ]; then
	accept "${2:-$(cat "$store/.latest")}"
	exit
elif (($# > 0)); then
	echo "usage: sbatch nightly.sbatch, or bash nightly.sbatch accept [NIGHT]" >&2
	exit 2
fi

night=$(date +%F)-$SLURM_JOB_ID
status=0
for ((launch = 0; launch < launches; launch++)); do
	for benchmark in "${benchmarks[@]}"; do
		# A benchmark's words are split on purpose.
		srun "$ginbench" $benchmark --store "$store/$night" --label "night=$night" >/dev/null || status=1
	done
done
echo "$night" >"$store/.latest" || status=1

report=("$ginbench" report "$store" --new_label "night=$night" -o "$store/report.html")
if [ ! -e "$store/.accepted" ]; then
	echo "the first night: there is nothing to compare with yet"
	"${report[@]}" && ((status == 0)) && accept "$night"
	exit
fi
passed=$(cat "$store/.passed") accepted=$(cat "$store/.accepted") pinned=()
[ "$accepted" = "$passed" ] || pinned=(--pinned "$store/$accepted")
"${report[@]}" --base_label "night=$passed" ${pinned[@]+"${pinned[@]}"} || status=1
"$ginbench" compare "$store/$passed" "$store/$night" ${pinned[@]+"${pinned[@]}"}
verdict=$?
if ((verdict != 0)); then
	echo "if this is the new level, accept it: STORE=$store bash nightly.sbatch accept" >&2
	exit "$verdict"
fi
((status == 0)) && echo "$night" >"$store/.passed"
