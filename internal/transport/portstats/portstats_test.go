package portstats

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
	"github.com/ginbench/ginbench/results"
)

func TestOnlyWhatMovedIsReported(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.NIC("", "mlx5_0", "InfiniBand", 400)
	tree.NIC("", "mlx5_1", "InfiniBand", 400)
	port, tcp := tree.Port("mlx5_0"), "Ip: RetransSegs\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 %d 3"
	files := map[string][2]string{
		port + "/counters/link_downed":                    {"2", "2"},
		port + "/counters/link_error_recovery":            {"250", "255"},
		port + "/counters/port_rcv_errors":                {"900", "4"},
		port + "/counters/port_xmit_data":                 {"0", "1000"},
		port + "/counters/port_xmit_discards":             {"N/A (no PMA)", "7"},
		port + "/counters/symbol_error":                   {"65535", "65535"},
		port + "/hw_counters/lifespan":                    {"12", "12"},
		port + "/hw_counters/packet_seq_err":              {"250", "255"},
		tree.Port("mlx5_1") + "/counters/link_downed":     {"0", "1"},
		"class/net/if_mlx5_1/statistics/rx_missed_errors": {"1", "3"},
		"snmp": {fmt.Sprintf(tcp, 10), fmt.Sprintf(tcp, 19)},
	}
	set := func(when int) {
		for path, values := range files {
			tree.Write(path, values[when])
		}
	}
	set(0)
	w := newWatch("n1", topology.Read(tree.Root), filepath.Join(tree.Root, "snmp"), []string{"mlx5_0:1", "if_mlx5_1"})
	w.Start()
	set(1)
	began := time.Now()
	r := w.Stop()
	if time.Since(began) < 12*time.Millisecond {
		t.Error("hw_counters were read within their lifespan")
	}
	want := "[{n1 mlx5_0 link_error_recovery 5 true} {n1 mlx5_0 port_rcv_errors 4 true} {n1 mlx5_0 packet_seq_err 5 false} " +
		"{n1 if_mlx5_1 rx_missed_errors 2 false} {n1 tcp RetransSegs 9 false}]"
	if fmt.Sprint(r.Moved) != want || len(r.Blind) != 1 || !strings.Contains(r.Blind[0], "n1 mlx5_0: symbol_error has stopped") {
		t.Errorf("got %v", r)
	}
	tree.Write(port+"/hw_counters/lifespan", "10000")
	w = newWatch("n1", topology.Read(tree.Root), "", []string{"mlx5_0"})
	if w.settle != 0 || len(w.blind) != 1 {
		t.Errorf("with a long lifespan it waits %v, and warns %v", w.settle, w.blind)
	}
}

func TestASharedPortCountsOnceAndUnreadIsNotQuiet(t *testing.T) {
	moved := func(host string, change int64) Reading {
		return Reading{Moved: []results.Counter{{Host: host, Device: "tcp", Name: "RetransSegs", Change: change}}}
	}
	if got := fmt.Sprint(Join(moved("a", 5), moved("a", 6), Reading{}, moved("b", 1), moved("a", 4)).Moved); got != "[{a tcp RetransSegs 6 false} {b tcp RetransSegs 1 false}]" {
		t.Errorf("got %s", got)
	}
	var quiet Reading
	sent, _ := json.Marshal(Reading{Moved: []results.Counter{}})
	if json.Unmarshal(sent, &quiet) != nil || Join(Reading{}, quiet).Moved == nil || Join((*Watch)(nil).Stop()).Moved != nil {
		t.Error("no counter having moved is not told from none having been read")
	}
}

func TestANICWithoutCountersIsNotQuiet(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.Write("class/cxi/cxi0/dev", "236:0")
	tree.Write("snmp", "Tcp: RetransSegs\nTcp: 7")
	read := func(devices ...string) Reading {
		w := newWatch("n1", topology.Read(tree.Root), filepath.Join(tree.Root, "snmp"), devices)
		w.Start()
		return w.Stop()
	}
	quiet := read("lo")
	if quiet.Moved == nil || quiet.Blind != nil {
		t.Errorf("over TCP: %+v", quiet)
	}
	for _, r := range []Reading{read("cxi0"), read("lo", "cxi0"), Join(quiet, read("cxi0"))} {
		if r.Moved != nil || len(r.Blind) != 1 || !strings.Contains(r.Blind[0], "no counter of cxi0") {
			t.Errorf("%+v", r)
		}
	}
}

func TestBytes(t *testing.T) {
	tree := sysfstest.New(t, 1)
	for _, name := range []string{"ib", "narrow", "efa", "blind", "rxe"} {
		tree.NIC("", name, "Ethernet", 100)
		tree.Write("class/net/if_"+name+"/statistics/tx_bytes", "7")
		tree.Write("class/net/if_"+name+"/statistics/rx_bytes", "8")
	}
	tree.Slingshot("", 0, "up")
	for path, line := range map[string]string{"class/infiniband/rxe/parent": "if_rxe",
		tree.Port("ib") + "/counters/port_xmit_data": "10", tree.Port("ib") + "/counters/port_rcv_data": "20",
		tree.Port("narrow") + "/counters/port_xmit_data": "4294967295", tree.Port("narrow") + "/counters/port_rcv_data": "20",
		tree.Port("efa") + "/hw_counters/tx_bytes": "3", tree.Port("efa") + "/hw_counters/rx_bytes": "4",
		tree.Dir("cxi0") + "/telemetry/hni_sts_tx_ok_octets": "5@1700000000.000000001", tree.Dir("cxi0") + "/telemetry/hni_sts_rx_ok_octets": "6@1700000000.000000002"} {
		tree.Write(path, line)
	}
	host := topology.Read(tree.Root)
	for name, want := range map[string]*Bytes{"ib": {40, 80}, "efa": {3, 4}, "cxi0": {5, 6}, "rxe": {7, 8}, "if_ib": {7, 8},
		"narrow": nil, "blind": nil, "absent": nil} {
		if got := ReadBytes(host, name); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestABondsPausesAndDropsAreThoseOfItsMembers(t *testing.T) {
	tree, count := sysfstest.New(t, 1), uint64(0)
	usual := driverStatistics
	t.Cleanup(func() { driverStatistics = usual })
	driverStatistics = func(name string) (map[string]uint64, error) {
		return map[string]uint64{"rx_prio3_pause": count * map[string]uint64{"eth0": 1, "eth1": 10}[name], "rx_bytes": count}, nil
	}
	for _, member := range []string{"eth0", "eth1"} {
		tree.Write("class/net/"+member+"/carrier_down_count", "1")
		tree.Link("class/net/bond0/lower_"+member, "class/net/"+member)
	}
	w, bond := &Watch{wanted: []string{"nic"}}, topology.Bare(tree.Root).Interface("bond0")
	w.addCarrier("nic", bond)
	w.addEthernet("nic", bond)
	w.Start()
	tree.Write("class/net/eth1/carrier_down_count", "3")
	count = 5
	r := w.Stop()
	if want := []results.Counter{{Device: "nic", Name: "carrier_down_count", Change: 2}, {Device: "nic", Name: "rx_prio3_pause", Change: 55}}; !reflect.DeepEqual(r.Moved, want) {
		t.Errorf("got %+v", r.Moved)
	}
	if !r.Unread {
		t.Error("the link's counters stood in for RDMA's")
	}
}

func TestSlingshotsCounters(t *testing.T) {
	tree := sysfstest.New(t, 1)
	tree.Slingshot("", 0, "up")
	file := tree.Dir("cxi0") + "/telemetry/pct_spt_timeouts"
	tree.Write(file, "4@1700000000.1")
	w := newWatch("n1", topology.Read(tree.Root), "", []string{"cxi0"})
	w.Start()
	tree.Write(file, "9@1700000001.1")
	if got, want := w.Stop(), (Reading{Moved: []results.Counter{{Host: "n1", Device: "cxi0", Name: "pct_spt_timeouts", Change: 5}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
