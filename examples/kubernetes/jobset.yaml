# Accepts or rejects two nodes. For more, change completions, parallelism and --nnodes together.
#   kubectl create secret generic ginbench --from-file=secret=<(openssl rand -hex 16)
#   kubectl apply -f jobset.yaml
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: ginbench
spec:
  replicatedJobs:
    - name: node
      template:
        spec:
          completionMode: Indexed
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: ginbench
                  image: ginbench # yours, from the Dockerfile
                  command: [ginbench, accept, --nnodes, "2", --master_addr, ginbench-node-0-0.ginbench]
                  env:
                    - name: GINBENCH_SECRET
                      valueFrom: {secretKeyRef: {name: ginbench, key: secret}}
                  resources:
                    limits:
                      nvidia.com/gpu: 8
                      rdma/hca: 1 # the name that your RDMA device plugin gives
                  securityContext:
                    capabilities: {add: [IPC_LOCK]} # to lock memory without a limit
