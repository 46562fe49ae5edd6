// The transfer of ginbench kv, as one MPI message with an indexed datatype on each side, and an answer.
// Usage: indexed PLANES PAGES PIECE_BYTES ITERATIONS. It prints the mean time in microseconds.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// table shuffles a pool of twice the pages, differently for each rank.
static int *table(int rank, int pool) {
	int *pages = malloc(pool * sizeof *pages);
	srandom(rank + 1);
	for (int i = 0; i < pool; i++) {
		int j = random() % (i + 1);
		pages[i] = i;
		int other = pages[j];
		pages[j] = i, pages[i] = other;
	}
	return pages;
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	if (argc != 5) MPI_Abort(MPI_COMM_WORLD, 2);
	int rank, planes = atoi(argv[1]), pages = atoi(argv[2]), piece = atoi(argv[3]), iterations = atoi(argv[4]), pool = 2 * pages;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	int *own = table(rank, pool), *sent = table(0, pool);
	MPI_Aint *places = malloc(planes * pages * sizeof *places);
	for (int i = 0; i < planes * pages; i++) places[i] = ((MPI_Aint)(i / pages) * pool + own[i % pages]) * piece;
	MPI_Datatype request;
	MPI_Type_create_hindexed_block(planes * pages, piece, places, MPI_BYTE, &request);
	MPI_Type_commit(&request);
	unsigned char *cache = aligned_alloc(4096, (size_t)planes * pool * piece);
	for (size_t i = 0; i < (size_t)planes * pool; i++) memset(cache + i * piece, rank == 0 ? 1 + i % 251 : 0, piece);

	double start = 0;
	for (int i = -5; i < iterations; i++) {
		if (i == 0) start = MPI_Wtime();
		if (rank == 0) {
			MPI_Send(cache, 1, request, 1, 0, MPI_COMM_WORLD);
			MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		} else {
			MPI_Recv(cache, 1, request, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
			MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
		}
	}
	if (rank == 0) printf("%f\n", (MPI_Wtime() - start) * 1e6 / iterations);
	for (int i = 0; rank == 1 && i < planes * pages; i++)
		for (int byte = 0; byte < piece; byte++)
			if (cache[places[i] + byte] != 1 + (i / pages * pool + sent[i % pages]) % 251) {
				fprintf(stderr, "wrong data in piece %d\n", i);
				MPI_Abort(MPI_COMM_WORLD, 1);
			}
	return MPI_Finalize();
}
