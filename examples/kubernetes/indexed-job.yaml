# Accepts or rejects two nodes. For more, change completions, parallelism and --nnodes together.
#   kubectl create secret generic ginbench --from-file=secret=<(openssl rand -hex 16)
#   kubectl apply -f indexed-job.yaml
#   kubectl logs -f -l job-name=ginbench,batch.kubernetes.io/job-completion-index=0 --tail=-1
apiVersion: v1
kind: Service
metadata:
  name: ginbench
spec:
  clusterIP: None # which gives each pod a name
  publishNotReadyAddresses: true
  selector: {job-name: ginbench}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ginbench
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      subdomain: ginbench
      restartPolicy: Never
      containers:
        - name: ginbench
          image: ginbench # yours, from the Dockerfile
          command: [ginbench, accept, --nnodes, "2", --master_addr, ginbench-0.ginbench]
          env:
            - name: GINBENCH_SECRET
              valueFrom: {secretKeyRef: {name: ginbench, key: secret}}
          resources:
            limits:
              nvidia.com/gpu: 8
              rdma/hca: 1 # the name that your RDMA device plugin gives
          securityContext:
            capabilities: {add: [IPC_LOCK]} # to lock memory without a limit
