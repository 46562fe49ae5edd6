// X(result, name, parameters, arguments) for each function that we take from libibverbs.
#define REQUIRED_SYMBOLS(X) \
	X(struct ibv_device **, ibv_get_device_list, (int *count), (count)) \
	X(void, ibv_free_device_list, (struct ibv_device **list), (list)) \
	X(struct ibv_context *, ibv_open_device, (struct ibv_device *device), (device)) \
	X(int, ibv_close_device, (struct ibv_context *context), (context)) \
	X(int, ibv_query_device, (struct ibv_context *context, struct ibv_device_attr *attr), (context, attr)) \
	X(int, ibv_query_port, (struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr), (context, port, attr)) \
	X(int, ibv_get_async_event, (struct ibv_context *context, struct ibv_async_event *event), (context, event)) \
	X(void, ibv_ack_async_event, (struct ibv_async_event *event), (event)) \
	X(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context *context), (context)) \
	X(int, ibv_dealloc_pd, (struct ibv_pd *pd), (pd)) \
	X(struct ibv_mr *, ibv_reg_mr, (struct ibv_pd *pd, void *memory, size_t bytes, int access), (pd, memory, bytes, access)) \
	X(int, ibv_dereg_mr, (struct ibv_mr *mr), (mr)) \
	X(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context *context), (context)) \
	X(int, ibv_destroy_comp_channel, (struct ibv_comp_channel *channel), (channel)) \
	X(struct ibv_cq *, ibv_create_cq, (struct ibv_context *context, int entries, void *user, struct ibv_comp_channel *channel, int vector), \
	  (context, entries, user, channel, vector)) \
	X(int, ibv_destroy_cq, (struct ibv_cq *cq), (cq)) \
	X(int, ibv_get_cq_event, (struct ibv_comp_channel *channel, struct ibv_cq **cq, void **user), (channel, cq, user)) \
	X(void, ibv_ack_cq_events, (struct ibv_cq *cq, unsigned count), (cq, count)) \
	X(struct ibv_qp *, ibv_create_qp, (struct ibv_pd *pd, struct ibv_qp_init_attr *attr), (pd, attr)) \
	X(int, ibv_modify_qp, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask), (qp, attr, mask)) \
	X(int, ibv_destroy_qp, (struct ibv_qp *qp), (qp)) \
	X(struct ibv_ah *, ibv_create_ah, (struct ibv_pd *pd, struct ibv_ah_attr *attr), (pd, attr)) \
	X(int, ibv_destroy_ah, (struct ibv_ah *ah), (ah)) \
	X(const char *, ibv_wc_status_str, (enum ibv_wc_status status), (status))

// These came with rdma-core 28 to 34.
#define OPTIONAL_SYMBOLS(X) \
	X(int, ibv_query_ece, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece)) \
	X(int, ibv_set_ece, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece)) \
	X(struct ibv_mr *, ibv_reg_mr_iova2, (struct ibv_pd *pd, void *memory, size_t bytes, uint64_t iova, unsigned access), (pd, memory, bytes, iova, access)) \
	X(struct ibv_mr *, ibv_reg_dmabuf_mr, (struct ibv_pd *pd, uint64_t offset, size_t bytes, uint64_t iova, int fd, int access), \
	  (pd, offset, bytes, iova, fd, access))
