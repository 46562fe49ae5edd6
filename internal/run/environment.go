package run

import (
	"os"
	"regexp"
	"strings"
)

// An environment is full of secrets, so a record has only these variables, and none whose name looks like one.
var (
	recordedNames = regexp.MustCompile(`^(SLURM_(CLUSTER_NAME|JOB_ID|ARRAY_JOB_ID|ARRAY_TASK_ID|STEP_ID|JOB_NODELIST|JOB_PARTITION)|` +
		`OMPI_VERSION|PMIX_VERSION|CUDA_VISIBLE_DEVICES|(NCCL|OFI_NCCL|UCX|FI)_\w+)$`)
	secretNames = regexp.MustCompile(`(?i)KEY|TOKEN|SECRET|PASS|PWD|AUTH|CRED|PRIVATE|COOKIE|CERT|SESSION`)
)

func recordedEnvironment() map[string]string {
	recorded := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" && recordedNames.MatchString(name) && !secretNames.MatchString(name) {
			recorded[name] = value
		}
	}
	return recorded
}
