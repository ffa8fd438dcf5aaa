/* Preloaded into workers. TensorFlow's gRPC server listens on every interface, whatever address
 * TF_CONFIG gives it, and has no setting for that. This narrows such a bind to 127.0.0.1. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG given, socklen_t length) {
  const void *address = given.__sockaddr__;
  struct sockaddr_in four;
  struct sockaddr_in6 six;
  if (given.__sockaddr__->sa_family == AF_INET) {
    four = *given.__sockaddr_in__;
    four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = &four;
  } else if (given.__sockaddr__->sa_family == AF_INET6) {
    six = *given.__sockaddr_in6__;
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
    address = &six;
  }
  return (int)syscall(SYS_bind, socket, address, length);
}
