package run

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Split gives each process a colour from its number, as NCCL_TESTS_SPLIT does. Its zero value splits nothing.
type Split struct {
	operator string
	operand  int
}

var (
	splitSyntax   = regexp.MustCompile(`^(?i)(AND|OR|MOD|DIV|[&|%/])\s*(0x[0-9a-f]+|0b[01]+|[0-9]+)$`)
	operatorWords = strings.NewReplacer("&", "AND", "|", "OR", "%", "MOD", "/", "DIV")
)

// ParseSplit reads an operator and a number, such as "MOD 8" or "&0x7".
func ParseSplit(text string) (Split, error) {
	parts := splitSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Split{}, errors.New(`want AND, OR, MOD or DIV (or & | % /) and a number, such as "MOD 8" or "AND 0x7"`)
	}
	operand, err := strconv.ParseInt(parts[2], 0, 32)
	s := Split{operatorWords.Replace(strings.ToUpper(parts[1])), int(operand)}
	switch {
	case err != nil:
		return Split{}, fmt.Errorf("%s is not a number below 2^31; a leading 0 makes it octal", parts[2])
	case operand == 0 && (s.operator == "MOD" || s.operator == "DIV"):
		return Split{}, fmt.Errorf("%s divides by zero", s)
	}
	return s, nil
}

// String is the same for every spelling.
func (s Split) String() string {
	if s == (Split{}) {
		return ""
	}
	return fmt.Sprint(s.operator, " ", s.operand)
}

func (s Split) colour(process int) int {
	switch s.operator {
	case "OR":
		return process | s.operand
	case "MOD":
		return process % s.operand
	case "DIV":
		return process / s.operand
	}
	return process & s.operand
}

// groupOf keeps the ranks of a task together, as nccl-tests keeps the GPUs of a process.
func (c Collective) groupOf(job fabric.Job) *fabric.Group {
	if c.Plan.Load != "" {
		return splitForLoad(job, max(2, job.Size()/measuredShare))
	}
	return fabric.Split(job, func(rank int) int { return c.Split.colour(rank / max(c.RanksPerTask, 1)) })
}

// abortable is a job, or a group of one.
type abortable interface {
	fabric.Job
	Abort(cause error) error
}

// peers are the ranks that this one communicates with: its group, or else all.
func (r *rank) peers() abortable {
	if r.group != nil {
		return r.group
	}
	return r.job
}

// onGroupTransport is onHostTransport for a split job. The world's domain carries only the harness's barriers.
func (r *rank) onGroupTransport(use func(world, own *transport.Domain) error) error {
	// A group may be on one host when the job is not. And a rank leaves the world's barrier without driving
	// it any further, which the software providers of libfabric and UCX would need.
	name := auto
	if r.Transport.host() == "tcp" {
		name = "tcp"
	}
	world, err := r.open(r.transportOptions(name, false))
	if err != nil {
		return err
	}
	handle, err := (*fabric.Handle)(world).OpenOn(r.group, r.Transport.host())
	if err != nil {
		return err
	}
	if err := r.using((*transport.Domain)(handle), func(own *transport.Domain) error { return use(world, own) }); err != nil {
		return err
	}
	if err := r.group.Rejoin(); err != nil {
		return err
	}
	return world.Close()
}

// rejoin follows the opening of each group's back end, and sees that all have the same work.
func (r *rank) rejoin(work string) error {
	if r.group == nil {
		return nil
	}
	if err := r.group.Rejoin(); err != nil {
		return err
	}
	all, err := fabric.Gather(r.job, work)
	if other := slices.IndexFunc(all, func(theirs string) bool { return theirs != work }); other >= 0 {
		return fmt.Errorf("group %d would run %s, but group %d %s", r.group.Colour(), work, r.group.ColourOf(other), all[other])
	}
	return err
}

// keepGroupsApart refuses a GPU that two groups have, which neither can see for itself. Ranks wrap around their
// host's GPUs, so a host that has lost one would otherwise pass a test of its rails. It follows rejoin.
func (r *rank) keepGroupsApart(own ownGPU) error {
	if r.group == nil || own.device == nil {
		return nil
	}
	uuids, err := fabric.Gather(r.job, own.device.UUID)
	users := map[string]int{}
	for rank, uuid := range uuids {
		if earlier, taken := users[uuid]; taken && r.group.ColourOf(earlier) != r.group.ColourOf(rank) {
			return fmt.Errorf("ranks %d and %d are in different groups but share the GPU %s on %s, where they would take turns; give each rank a GPU of its own",
				earlier, rank, uuid, r.job.Host(rank))
		}
		users[uuid] = rank
	}
	return err
}

// agreeOnGIN refuses groups that fell back to peer memory beside groups that have GIN. Only rank 0 would warn,
// and the layout of nccl-tests has one figure for all groups. It follows rejoin.
func (r *rank) agreeOnGIN(route gpu.Route) error {
	if r.group == nil {
		return nil
	}
	routes, err := fabric.Gather(r.job, route)
	without := slices.Index(routes, gpu.ByLSA)
	with := slices.IndexFunc(routes, func(other gpu.Route) bool { return other != "" && other != gpu.ByLSA })
	if without < 0 || with < 0 {
		return err
	}
	return fmt.Errorf("group %d has no GIN and would measure peer memory, but group %d has GIN; run ginbench doctor on host %s",
		r.group.ColourOf(without), r.group.ColourOf(with), r.job.Host(without))
}
