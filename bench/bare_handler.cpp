// What a lookup is measured against: cpp-httplib, well configured, with a fixed body.
// Usage: bare_handler BYTES. It prints its port.

#include <httplib.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string body(std::strtoul(argv[1], nullptr, 10), 'x');
  httplib::Server server;
  server.set_tcp_nodelay(true).set_keep_alive_max_count(1'000'000'000);
  server.new_task_queue = [] { return new httplib::ThreadPool(16); };
  server.Get("/tune", [&](const httplib::Request&, httplib::Response& response) {
    response.set_content(body, "application/json");
  });
  std::cout << server.bind_to_any_port("127.0.0.1") << '\n' << std::flush;
  return server.listen_after_bind() ? 0 : 1;
}
