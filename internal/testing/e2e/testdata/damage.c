// Preloaded, it flips a bit in the middle of each long message that the C library receives.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/uio.h>

static ssize_t damage(char *bytes, size_t room, ssize_t count) {
	if (room > 20000 && count > 20000) bytes[10000] ^= 1;
	return count;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

ssize_t recv(int fd, void *bytes, size_t room, int flags) { return damage(bytes, room, REAL(recv)(fd, bytes, room, flags)); }

ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
	ssize_t count = REAL(recvmsg)(fd, message, flags);
	return message->msg_iovlen ? damage(message->msg_iov->iov_base, message->msg_iov->iov_len, count) : count;
}
