# Accepts or rejects two nodes. For more, change the workers' replicas. The launcher's pod has the verdict.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ginbench
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy: {backoffLimit: 0, cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: ginbench # yours, from the Dockerfile
              command: [mpirun, --allow-run-as-root, --bind-to, none, --mca, plm_rsh_args, -o StrictHostKeyChecking=no -o ConnectionAttempts=60]
              args: [ginbench, accept]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: ginbench
              # The image has no host key, so sshd takes the one that the operator makes for this job.
              command: [/usr/sbin/sshd, -De, -h, /root/.ssh/id_rsa, -o, StrictModes=no]
              resources:
                limits:
                  nvidia.com/gpu: 8
                  rdma/hca: 1 # the name that your RDMA device plugin gives
              securityContext:
                capabilities: {add: [IPC_LOCK]} # to lock memory without a limit
