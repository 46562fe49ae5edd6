// Package acceptance judges the record of ginbench accept. The verdict follows from the record and the user's terms alone.
//
// Nodes are accepted if all their GPUs and ports carried checked traffic, every link and collective that can be held
// to a figure reached it, and nothing went wrong for as long as they were watched.
//
// # Coverage
//
// The fabric is the RDMA ports that ranks may be given. NCCL_IB_HCA narrows it, and --nic does not. Without RDMA it is
// the interfaces that are at least half as fast as the fastest. Each port's own byte counters must show the traffic of
// the pairs and of the collectives. A GPU or a port that was not covered, or whose counters cannot be read, makes the
// verdict "cannot tell" at best.
//
// # Expected figures
//
// Package expect gives the figures, and a link or a collective must reach 85% of its own. A user's limit takes the
// place of that figure.
//
//   - A link is expected to carry what its narrowest part allows. That is 95% of the rate of a NIC, of one member of a
//     bond or of one plane, 85% of a PCIe link's rate, and 80% of NVLink's. The way through a CPU halves it, unless all
//     GPUs take that way.
//   - A collective is expected to reach what the narrowest of its links carried in the same run, less some microseconds
//     for each step. NICs do not count within one NVLink domain. Between domains all of a domain's NICs count, unless
//     NCCL_MNNVL_ENABLE is 0.
//   - The figure is only an upper bound for TCP, EFA, Slingshot, any way through a CPU, an alltoall between hosts, and
//     collectives between NVLink domains of several hosts. Falling short of it is "cannot tell".
//   - Nothing is expected of a virtual NIC, or of a collective on GPUs under 8 MiB a rank or 250 MB. Without a limit
//     these are "cannot tell".
//   - A collective on CPUs, and host memory within a host, have no expected figure and are not judged.
//
// A collective that reaches under half of what the pairs predict has the pairs watched for 10 s, and is then measured
// again. A bad figure that does not repeat makes the run too noisy.
//
// # Lost hosts
//
// A host whose fabric is dead is named by the pairs, and the check and the collectives are then left out. A link that
// is lost during a collective ends the run. If that link keeps its carrier, its host is named only if the link has an
// IP address, the job has three hosts or more, and the host is not rank 0's.
//
// If rank 0's host is lost, a rank of another host finishes the page, the record and the store. A job that is cut in
// two names the smaller side, or both if they are equal. A host whose ranks never start is named only under srun with
// tasks in blocks.
package acceptance
