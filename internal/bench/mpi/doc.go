// Package mpi times an installed MPI. MPIs differ in their ABI, so it reaches one through a binding,
// binding/binding.c, which is compiled with that MPI's mpicc and loaded at run time.
//
// It starts MPI after ginbench has used the launcher's connection. With PMI it relays MPI's requests, of
// version 1 only. With PMIx the two share libpmix. Open MPI 5 does not ask for its rank once PMIx is initialized, so
// the binding fills in one of its internal structures, after checking the layout. A binding holds the checksum of its
// source, and a ginbench with another source refuses it.
//
// A whole round runs in C, on private buffers. A collective is MPI's call of that name, with MPI_IN_PLACE where it is in
// place. The others are:
//
//   - pingpong: MPI_Send and MPI_Recv, with 0 bytes for a signal.
//   - reduce_scatter: MPI_Reduce_scatter_block.
//   - broadcast: MPI_Bcast. Out of place, the root first copies its input.
//   - sendrecv: MPI_Sendrecv, or in place MPI_Sendrecv_replace.
//   - hypercube: rounds of MPI_Sendrecv.
package mpi
