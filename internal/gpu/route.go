package gpu

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/sys/ncclconf"
)

// Route says how the kernels of the method NCCL reach each other. LSA is NCCL's word for loads and stores in the
// memory of a team of GPUs, which NVLink or PCIe joins.
type Route string

// The routes.
const (
	ByGIN        Route = "gin"
	ByRail       Route = "rail" // GIN, where it has only rails and all ranks are on one
	ByLSA        Route = "lsa"  // without GIN
	ByLSAAndGIN  Route = "lsa+gin"
	ByLSAAndRail Route = "lsa+rail" // what must change rail does so within the sender's team
)

// These mirror Connections of device/plan.h.
const (
	withoutGIN = iota
	betweenAll
	onRails
)

// Offer mirrors device/plan.h.
type Offer struct{ Symmetric, Connections, TeamSize int }

var errOnlyRails = errors.New("a rank has NCCL_CROSS_NIC=0, which allows GIN only between GPUs on the same rail")

// route takes the one that was asked for, if any. Otherwise it takes peer memory wherever there is some, unless that
// would leave nothing for GIN although that is preferred.
func (o Offer) route(ranks int, asked Route, prefersGIN bool) (Route, error) {
	oneTeam, hasGIN := o.TeamSize == ranks, o.Connections != withoutGIN
	joinsAll := o.Connections == betweenAll || hasGIN && o.TeamSize == 1
	switch needsGIN := asked == ByGIN || asked == ByLSAAndGIN; {
	case asked == ByLSA && !oneTeam:
		return "", fmt.Errorf("all ranks must reach each other's memory, but %s", o.teams(ranks))
	case !hasGIN && !oneTeam:
		return "", fmt.Errorf("the ranks cannot reach each other: NCCL has no GIN between them, and %s", o.teams(ranks))
	case o.Symmetric == 0:
		return "", errors.New("NCCL has no symmetric windows on some rank, and so no device API")
	case needsGIN && !hasGIN:
		return "", errors.New("NCCL has no GIN between these GPUs")
	case needsGIN && !joinsAll:
		return "", fmt.Errorf("GIN must join all ranks, but %w", errOnlyRails)
	case oneTeam && asked != ByGIN && (asked != "" || !prefersGIN || !joinsAll):
		return ByLSA, nil
	case !joinsAll:
		return ByLSAAndRail, nil
	case o.Connections == onRails:
		return ByRail, nil
	case asked == ByGIN || oneTeam || o.TeamSize == 1:
		return ByGIN, nil
	}
	return ByLSAAndGIN, nil
}

// teams names the settings that make them smaller than the hardware does.
func (o Offer) teams(ranks int) string {
	text := fmt.Sprintf("NCCL maps memory only among %d of the %d ranks at a time", o.TeamSize, ranks)
	config := ncclconf.Read(ncclconf.Files()...)
	for _, harmful := range []struct{ name, value string }{
		{"NCCL_MNNVL_ENABLE", "0"}, {"NCCL_P2P_DISABLE", "1"}, {"NCCL_P2P_LEVEL", "LOC"}, {"NCCL_P2P_LEVEL", "0"}, {"NCCL_LSA_TEAM_SIZE", ""},
	} {
		if setting, _ := config.Lookup(harmful.name); setting.Value != "" && (setting.Value == harmful.value || harmful.value == "") {
			text += fmt.Sprint(", with ", setting)
		}
	}
	return text
}

// agreeOnOffer leaves every rank with the same one, so that all take the same route or fail alike. NCCL settles the
// connections among the ranks, but takes the rest from each one's own host and settings. It is collective.
func (s *Session) agreeOnOffer(own *Offer) error {
	offers, err := Share(s.Job, *own, nil)
	if err != nil {
		return err
	}
	for rank, offer := range offers {
		if offer.TeamSize != offers[0].TeamSize {
			return fmt.Errorf("NCCL's LSA teams have %d ranks on rank 0 and %d on rank %d (host %s); give all ranks the same NCCL_LSA_TEAM_SIZE",
				offers[0].TeamSize, offer.TeamSize, rank, s.Job.Host(rank))
		}
		own.Symmetric = min(own.Symmetric, offer.Symmetric)
	}
	if len(offers)%own.TeamSize != 0 { // which NCCL 2.30 never does
		return fmt.Errorf("NCCL has LSA teams of %d among %d ranks, but ginbench needs teams of one size", own.TeamSize, len(offers))
	}
	return nil
}

// Join loads the library, which must know a kernel whose argument has so many bytes, makes the communicator and
// chooses the route. It is collective.
func (s *Session) Join(argumentBytes uintptr) error {
	var n *GIN
	if err := s.starting(func() (err error) { n, err = loadGIN(argumentBytes); return err }); err != nil {
		return err
	}
	s.GIN, n.session = n, s
	id, err := s.shareID(func(id *[128]byte) error { return errorOf(n.id(id)) })
	if err == nil {
		err = s.starting(func() error {
			if err := errorOf(n.join(&id, int32(s.Job.Rank()), int32(s.Job.Size()), int32(s.Device.Ordinal), &n.handle)); err != nil {
				return err
			}
			return errorOf(n.offer(n.handle, &n.offered))
		})
	}
	if err != nil {
		return s.withCause(err)
	}
	if err := s.agreeOnOffer(&n.offered); err != nil {
		return err
	}
	asked := s.Route
	if s.Route, err = n.offered.route(s.Job.Size(), asked, s.PrefersGIN); err != nil {
		if n.offered.Symmetric == 0 || n.offered.Connections == withoutGIN {
			return s.withCause(err)
		}
		return err
	}
	if s.Route == ByLSA && asked == "" && s.PrefersGIN {
		reason := errOnlyRails
		if n.offered.Connections == withoutGIN {
			reason = s.withCause(errors.New("NCCL has none between these GPUs"))
		}
		s.Warn(fmt.Sprint("measuring peer memory and not GIN, because ", reason))
	}
	return nil
}

// UsesGIN reports whether the kernels are those of the library for NCCL's GIN. All others are in the PTX.
func (s *Session) UsesGIN() bool { return s.GIN != nil && s.Route != ByLSA }

// MapsAll reports whether kernels reach all other ranks by loads and stores.
func (s *Session) MapsAll() bool { return s.Method == Direct || s.Route == ByLSA }

// TeamSize is how many consecutive ranks reach each other by loads and stores.
func (s *Session) TeamSize() int {
	switch {
	case s.MapsAll():
		return s.Job.Size()
	case s.Route == ByLSAAndGIN || s.Route == ByLSAAndRail:
		return s.GIN.offered.TeamSize
	}
	return 1
}

// Teammates lists the other ranks of this one's team.
func (s *Session) Teammates() (peers []int) {
	own, size := s.Job.Rank(), s.TeamSize()
	for distance := 1; distance < size; distance++ {
		peers = append(peers, own-own%size+(own+distance)%size)
	}
	return peers
}

// OffRails is the error for work that needs GIN between any two ranks, on the route ByLSAAndRail.
func OffRails(work string) error {
	return fmt.Errorf("%s needs traffic between rails: %w", work, errOnlyRails)
}
