package pairs

// port is where a rank's traffic leaves its host. The name is empty if it is unknown.
type port struct{ host, nic string }

func (s *Survey) portOf(rank int) port {
	if rank >= len(s.NICs) || s.NICs[rank] == nil {
		return port{host: s.Hosts[rank]}
	}
	return port{s.Hosts[rank], s.NICs[rank].Name}
}

// severalNICs tells the hosts on which a slow NIC is not the same as a slow host.
func (s *Survey) severalNICs() map[string]bool {
	first, several := map[string]port{}, map[string]bool{}
	for _, l := range s.Links {
		for _, rank := range l.Pair {
			own := s.portOf(rank)
			if other, seen := first[own.host]; l.Across && own.nic != "" && seen {
				several[own.host] = several[own.host] || other != own
			} else if l.Across && own.nic != "" {
				first[own.host] = own
			}
		}
	}
	return several
}

// lineRateShare is a pair's rate over that of the slower of its NICs, or 0 if that is unknown.
func (s *Survey) lineRateShare(l *Link) (share float64) {
	for _, rank := range l.Pair {
		if !l.Across || l.Failure != "" || rank >= len(s.NICs) || s.NICs[rank] == nil || s.NICs[rank].GbitPerS == nil || s.NICs[rank].Virtual {
			return 0
		}
		share = max(share, 8*l.BytesPerS/1e9 / *s.NICs[rank].GbitPerS)
	}
	return share
}

func (s *Survey) fallsShort(l *Link) bool {
	share := s.lineRateShare(l)
	return share > 0 && share < s.MinShare
}
