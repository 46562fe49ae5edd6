package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

// job is what all commands that need ranks have in common. The command's validate sets its Work.
type job struct {
	run.Options
	seconds float64 // the timeout
	flags   *pflag.FlagSet
}

func newJob() job {
	return job{run.Options{Transport: run.Auto, Format: format.Table, Labels: map[string]string{}}, 30, new(pflag.FlagSet)}
}

// addFlags offers the transports that pass a test, and the formats that hold the content.
func (j *job) addFlags(flags *pflag.FlagSet, content format.Content, offered func(run.Transport) bool) {
	transports := slices.DeleteFunc(run.Transports(), func(t run.Transport) bool { return !offered(t) })
	flags.Var(count[int]{&j.Ranks, 1, 4096}, "np", "start N ranks on each host, without mpirun (default: 2 on a single host; on several hosts, one for each GPU)")
	j.addHostFlags(flags)
	addChoice(flags, &j.Transport, "transport", "how data moves between the ranks", slices.Insert(transports, 0, run.Auto)...)
	flags.StringVar(&j.Interface, "interface", "", "`NAME`, address or subnet of the interface for tcp; a list gives a host's ranks one each")
	flags.StringVar(&j.NIC, "nic", "", "`NAME` of the RDMA device, such as mlx5_0; a list gives a host's ranks one each (default: the nearest to the rank)")
	addRDMAFlags(flags, &j.RDMA)
	flags.Var(count[int]{&j.Hosts, 1, 1 << 20}, "require_hosts", "fail unless the ranks are on exactly N hosts")
	flags.VarP(decimal{&j.seconds, "SECONDS", "seconds from 0.001 to 1000000, or 0 for no limit",
		func(x float64) bool { return x == 0 || x >= 1e-3 && x <= 1e6 }}, "timeout", "T", "fail after this long without progress; 0 for no limit")

	addChoice(flags, &j.Format, "format", "output format", formatsFor(content)...)
	flags.StringVarP(&j.File, "output_file", "J", "", "also write the results to `FILE` as JSON")
	flags.StringVar(&j.Store, "store", "", "also save the results in the folder `DIR`, for compare, history and report")
	flags.Var(count[int]{&j.Launches, 1, 1 << 20}, "repeat", "launch the job N times, with new processes each time; not under mpirun or srun")
	flags.Var(labels(j.Labels), "label", "add a label to the saved results; may be repeated")
	flags.Bool("version", false, "print the version")
}

func anyTransport(run.Transport) bool { return true }

// rule says why a flag that was given would have no effect, or else nothing.
type rule func(name string) string

// checkFlags refuses the first flag that breaks a rule, of the job's or of those given.
func (j *job) checkFlags(flags *pflag.FlagSet, rules ...rule) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		for _, misplaced := range append(rules, j.misplaced) {
			if reason := misplaced(flag.Name); err == nil && reason != "" {
				err = usagef("%s %s", flagName(flag), reason)
			}
		}
	})
	return err
}

// hideMisplaced keeps out of the help the flags that are defined only so that their error can be clear.
func hideMisplaced(flags *pflag.FlagSet, misplaced rule) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || misplaced(flag.Name) != "" })
}

func flagName(flag *pflag.Flag) string {
	if flag.Shorthand == "" {
		return "--" + flag.Name
	}
	return "-" + flag.Shorthand + "/--" + flag.Name
}

func (j *job) misplaced(name string) string {
	switch {
	case name == "histogram" && !j.Format.Histograms && j.File == "" && j.Store == "":
		return fmt.Sprintf("cannot be shown in --format %s; use table or json, or add -J", j.Format)
	case name == "output_file" && (j.File == "" || j.File == "-"):
		return "needs a file name; for standard output use --format json"
	case slices.Contains(nodeFlags, name) && j.SSHHosts != nil:
		return "is for a job that you start on each host, but --hosts starts the job over ssh; leave one of them out"
	case name == "store" && j.Store == "":
		return "needs the name of a folder"
	case name == "repeat" && j.Launches > 1 && j.File != "":
		return "would have each launch replace the -J file; use --store, or --format json"
	case name == "repeat" && j.Launches > 1 && j.Format.OnlyLatest:
		return "would give each Prometheus metric several values; use --store, and then ginbench show"
	case slices.Contains(run.Auto.Flags, name) && !slices.Contains(j.Transport.Flags, name):
		return fmt.Sprintf("has no effect on --transport %s; it applies to %s%s", j.Transport, transportsTaking(name), otherWays[name])
	case slices.Contains(run.Auto.Flags, name) && name != "interface" && j.Interface != "":
		return "is for RDMA, and --interface for tcp; leave one of them out"
	case name == "interface" && slices.ContainsFunc(strings.Split(j.Interface, ","), func(one string) bool { return len(strings.Fields(one)) != 1 }):
		return "needs an interface such as eth0, or several with commas between"
	case name == "nic" && slices.ContainsFunc(strings.Split(j.NIC, ","), func(nic string) bool { return len(strings.Fields(nic)) != 1 }):
		return "needs a device such as mlx5_0, or several with commas between; ginbench info lists them"
	}
	return ""
}

// otherWays say how the transports that lack a flag are told the same.
var otherWays = map[string]string{
	"nic":       "; tcp takes --interface, and MPI has settings of its own",
	"interface": "; MPI, libfabric and UCX have settings of their own, such as FI_TCP_IFACE and UCX_NET_DEVICES",
}

func transportsTaking(flag string) string {
	var names []string
	for _, t := range run.Transports() {
		if slices.Contains(t.Flags, flag) {
			names = append(names, t.Name)
		}
	}
	return strings.Join(names, ", ")
}

// stepTimeout is how long one check, or one pair, may make no progress. The ranks that have finished wait for -T.
func (j *job) stepTimeout(flags *pflag.FlagSet) time.Duration {
	if flags.Changed("timeout") && j.seconds > 0 { // with no limit, one rank's failure would leave the others waiting
		return time.Duration(j.seconds / 2 * float64(time.Second))
	}
	return 5 * time.Second
}

func (j *job) options(in *invocation) run.Options {
	o := j.Options
	o.Timeout, o.Build, o.Stdout, o.Stderr = time.Duration(j.seconds*float64(time.Second)), in.build, in.stdout, in.stderr
	o.Command, o.Args = slices.Concat([]string{in.program}, in.args), withoutFlags(j.flags, in.args, slices.Concat(nodeFlags, []string{"hosts", "np"})...)
	o.SSHArgs = withoutFlags(j.flags, in.args, "hosts")
	if p := in.command.program; p != nil {
		o.Args = slices.Concat([]string{p.Name}, o.Args)
	}
	if j.flags.Changed("timeout") {
		o.Nodes.Wait = cmp.Or(o.Timeout, -1)
	}
	return o
}

//nolint:unparam // the ranks report their own errors
func (j *job) run(in *invocation) (int, error) { return run.Main(j.options(in), nil), nil }

func (j *job) refuse(in *invocation, err error) int { return run.Main(j.options(in), err) }
