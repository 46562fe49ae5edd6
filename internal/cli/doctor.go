package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var doctorCommand = command{name: "doctor", summary: "Look for faults in the hardware and settings of this host, or of each host of a job.", new: newDoctor,
	common: commonJobFlags, examples: []string{
		"ginbench doctor",
		"srun -N16 --ntasks-per-node=8 --gpus-per-node=8 ginbench doctor -J doctor.json",
		"GINBENCH_SYSFS=dump/sys ginbench doctor",
	}}

type doctorJob struct{ job }

// newDoctor takes only those of a job's flags that need no transport and start no ranks.
func newDoctor(_ command, flags *pflag.FlagSet) action {
	d, all := &doctorJob{newJob()}, pflag.NewFlagSet("", pflag.ContinueOnError)
	d.addFlags(all, format.Checks, anyTransport)
	for _, name := range slices.Concat([]string{"hosts"}, nodeFlags, []string{"require_hosts", "timeout", "format", "output_file", "store", "label", "version"}) {
		flags.AddFlag(all.Lookup(name))
	}
	return d
}

func (d *doctorJob) validate(flags *pflag.FlagSet) error { return d.checkFlags(flags) }

func (d *doctorJob) run(in *invocation) (int, error) { return run.Doctor{}.Main(d.options(in)), nil }
