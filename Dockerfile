# An image with the RDMA libraries, and with Open MPI and sshd for an MPIJob.
# BASE is any Debian or Ubuntu. For NCCL and GIN, name one that has CUDA with nvcc, and NCCL with its headers.
ARG BASE=debian:12
ARG GO=golang:1.26

FROM ${GO} AS go

FROM ${BASE} AS libraries
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
		ibverbs-providers libfabric1 libucx0 openmpi-bin openssh-client openssh-server && \
	rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* && mkdir -p /run/sshd

FROM libraries AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
	ca-certificates g++ git make libfabric-dev libopenmpi-dev libucx-dev
COPY --from=go /usr/local/go /usr/local/go
COPY . /source
RUN export PATH=$PATH:/usr/local/go/bin && make -C /source && make -C /source install DESTDIR=/installed

FROM libraries
COPY --from=build /installed/ /
CMD ["ginbench"]
