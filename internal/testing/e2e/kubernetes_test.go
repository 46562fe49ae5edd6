package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// pod has what a kubelet would run.
type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Hostname, Subdomain string
		Containers          []struct {
			Command []string
			Env     []struct {
				Name      string
				ValueFrom struct {
					FieldRef     struct{ FieldPath string }
					SecretKeyRef struct{ Name, Key string }
				}
			}
		}
	}
}

// podsOf applies a manifest to a real API server on n1, and returns the pods that the Job controller makes of it.
func podsOf(t *testing.T, h hosts, manifest string, count int) []pod {
	tool := func(name string) string { return installed(t, "kubernetes", "GINBENCH_TEST_KUBERNETES", name) }
	folder := t.TempDir()
	key, config := folder+"/key", folder+"/config"
	start(t, "ssh-keygen -q -t ecdsa -m PEM -f "+key+" -N", "").exits(0)
	write(t, config, `{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://10.77.0.1:6443", "insecure-skip-tls-verify": true}}], "users": [{"name": "u", "user": {"token": "token"}}]}`)
	h.on(t, "n1", tool("etcd")+" --data-dir "+folder+"/etcd")
	server := h.on(t, "n1", fmt.Sprintf("%s --etcd-servers http://127.0.0.1:2379 --advertise-address 10.77.0.1 --cert-dir %s --token-auth-file %s --service-cluster-ip-range 10.99.0.0/24 "+
		"--service-account-issuer test --service-account-key-file %[4]s --service-account-signing-key-file %[4]s",
		tool("kube-apiserver"), folder, write(t, folder+"/tokens", "token,admin,admin,system:masters\n"), key))
	kubectl := []string{tool("kubectl"), "--kubeconfig", config, "--cache-dir", folder}
	ask := func(words string) string { return server.beside(slices.Concat(kubectl, strings.Fields(words))...) }
	server.eventually("the API server is ready", func() bool { return ask("get --raw /readyz") == "ok" })
	controller := h.on(t, "n1", tool("kube-controller-manager")+" --controllers job,serviceaccount --leader-elect=false --secure-port 0 --kubeconfig "+config)
	controller.eventually("there is a service account", func() bool { return ask("get serviceaccount default") != "" })
	h.on(t, "n1", strings.Join(kubectl, " ")+" apply -f "+manifest).exits(0)
	var list struct{ Items []pod }
	controller.eventually("the pods are made", func() bool {
		return json.Unmarshal([]byte(ask("get pods -o json")), &list) == nil && len(list.Items) == count
	})
	start(t, string(h)+"/run pkill -KILL ^(kube-|etcd)").exits(0) // they would take the ranks' CPUs
	return list.Items
}

var podLabel = regexp.MustCompile(`^metadata\.(?:labels|annotations)\['(.*)'\]$`)

// runPods does a kubelet's part, with a host for each pod, and the part of the headless Service in the hosts' file of names.
func runPods(t *testing.T, h hosts, pods []pod, flags string) (all []*process) {
	names := string(must(os.ReadFile(string(h) + "/hosts")))
	for i, p := range pods {
		names += fmt.Sprintf("10.77.0.%d %s.%s\n", i+1, p.Spec.Hostname, p.Spec.Subdomain)
	}
	write(t, string(h)+"/hosts", names)
	for i, p := range pods {
		var words []string
		container := p.Spec.Containers[0]
		for _, variable := range container.Env {
			if label := podLabel.FindStringSubmatch(variable.ValueFrom.FieldRef.FieldPath); label != nil {
				words = append(words, variable.Name+"="+p.Metadata.Labels[label[1]])
			} else if variable.ValueFrom.SecretKeyRef.Name != "" {
				words = append(words, variable.Name+"="+secret)
			} else {
				t.Fatalf("%s comes from %+v", variable.Name, variable.ValueFrom)
			}
		}
		host := fmt.Sprint("n", i+1)
		h.on(t, host, "hostname "+p.Spec.Hostname).exits(0)
		all = append(all, h.on(t, host, strings.Join(words, " ")+" "+text.CommandLine(container.Command)+" "+flags))
	}
	return all
}

func TestTheIndexedJobGivesAVerdict(t *testing.T) {
	takesLonger(t, 4) // the API server must live until the pods are made, and is slow to start
	h := ownCluster(t, 3, 1)
	example := string(must(os.ReadFile("../../../examples/kubernetes/indexed-job.yaml")))
	forThree := strings.NewReplacer("completions: 2", "completions: 3", "parallelism: 2", "parallelism: 3", `"2"`, `"3"`).Replace(example)
	pods := podsOf(t, h, write(t, t.TempDir()+"/job.yaml", forThree), 3)

	limits := write(t, t.TempDir()+"/limits.toml", "[[limit]]\ntest = \"all_reduce\"\nbytes = \"1K\"\nmin_bus_gb_per_s = 1e6")
	all := runPods(t, h, pods, "-e 1K --threshold 500 --limits "+limits)
	all[0].exits(3).prints("^rejected +Limit 1", "^rejected: ", `^3 nodes, ginbench-\[0-2\]`)
	all[1].exits(0)
	all[2].exits(0)

	file := t.TempDir() + "/record.json"
	all = runPods(t, h, pods, "--threshold 500 -J "+file)
	all[0].signal("KILL", acceptance{process: all[0], file: file}.reaches(results.StagePairs)[2].PID)
	all[0].exits(3).prints("^nodes to drain: ginbench-2$")
	all[1].exits(1).says(`^ginbench: .*rank 2 \(host ginbench-2, .* died`)
}
