// Package doctor finds what is wrong with the hosts of a job, by reading alone. Each rank makes a [Report] with
// [Look], and [Judge] turns them all into checks. What is unreadable or implausible is skipped, and never a finding.
//
// # Which ports are the fabric's
//
// Ports are of one kind if they have the same board, link layer and place on the card, and are both bonded or both not.
// The kind with the most bandwidth is the fabric's. These ports are passed over, so a fault in one shows only against
// other hosts:
//
//   - A kind with at most half of that bandwidth, unless it is the host's main InfiniBand. That too is passed over if
//     only the larger kind is on the GPUs' switches.
//   - The idle socket of a card, where no card of its model has two active.
//   - A kind that is wholly down, unless it outnumbers the others, and is the host's InfiniBand or has a port for every
//     two GPUs.
//   - A port that is down or slow, if the GPUs are served without it.
//   - Virtual functions of a NIC that is itself there.
//
// A card of another kind, such as a replacement, is still the fabric's if it is at full rate and ranks would take it,
// or if it has the same chip and its GPU's switch has no other. A port that ranks are given is never passed over.
//
// # What is a finding
//
//   - A PCIe link is at fault if it is below what both its ends can do, or in a VM below what most devices of its model
//     reach. A lower speed on a link that serves only GPUs is no finding, since they may be idle. Nor is a GPU's link
//     to NVIDIA's own CPU. The finding is only advice if a dump lacks the bridge above the link.
//   - A port is slow if it is below the highest rate that a quarter of its kind have.
//   - A link that has gone down 100 times is a finding. It drains the node if that is 100 more than on the host's best
//     port, or if the link goes down in the second for which it is watched.
//   - An error counter is a finding if it has stopped at its largest value, if it is at 10,000 and over 100 times the
//     host's median, or if it rises while the port is idle. Pauses count only on an idle port, or as a pause storm of
//     mlx5.
//   - ACS is a finding on a switch between a GPU and its peer that redirects requests or completions. Root ports, VMs,
//     NVIDIA's CPUs and direct translated P2P are left out.
//   - GPUDirect is missing where there are Mellanox NICs, no peer-memory module, and NVIDIA's proprietary kernel
//     module. The open module may have dma-buf.
//   - A GPU is at fault if NVML reports it lost, or slowed by heat, by the power brake or by the hardware. A hardware
//     slowdown without a cause is only advice.
//   - A GPU's memory is at fault with an uncorrected ECC error since its last reset, or a row whose remapping is
//     pending or has failed.
//   - A GPU is at fault if it has fewer NVLinks up than another of its model, or none on a host with NVSwitches on its
//     PCI bus. Sleeping links and MIG are left out, and missing links between GPUs in a VM are only advice.
//   - Firmware is compared by board, also within a host. Ethernet MTUs that give RoCE the same MTU, as 4200 and 9000
//     do, count as equal.
package doctor
