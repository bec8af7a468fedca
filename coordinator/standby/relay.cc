#include "coordinator/standby/relay.h"

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/rpc/address.h"

namespace gpugate {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

std::string WithoutBrackets(std::string_view host) {
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

// Lives for as long as one of its two directions does.
class Passage : public std::enable_shared_from_this<Passage> {
 public:
  Passage(tcp::socket caller, std::set<Passage*>& open)
      : near_(std::move(caller)), far_(near_.get_executor()), open_(open) {
    open_.insert(this);
  }
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;
  ~Passage() { open_.erase(this); }

  void Connect(const tcp::resolver::results_type& target) {
    asio::async_connect(far_, target,
                        [this, self = shared_from_this()](error_code error, const tcp::endpoint&) {
                          if (error) return;
                          for (tcp::socket* end : {&near_, &far_}) {
                            error = end->set_option(tcp::no_delay(true), error);
                            error = end->set_option(tcp::socket::keep_alive(true), error);
                          }
                          Carry(near_, far_, outward_);
                          Carry(far_, near_, inward_);
                        });
  }

  void Close() {
    error_code ignored;
    for (tcp::socket* end : {&near_, &far_}) ignored = end->close(ignored);
  }

 private:
  using Buffer = std::array<char, 16384>;

  void Carry(tcp::socket& from, tcp::socket& to, Buffer& buffer) {
    from.async_read_some(
        asio::buffer(buffer), [&, this, self = shared_from_this()](error_code error, size_t bytes) {
          if (error) {
            if (error != asio::error::eof || to.shutdown(tcp::socket::shutdown_send, error))
              Close();
            return;
          }
          asio::async_write(to, asio::buffer(buffer, bytes),
                            [&, this, self](error_code failure, size_t) {
                              failure ? Close() : Carry(from, to, buffer);
                            });
        });
  }

  tcp::socket near_;
  tcp::socket far_;
  std::set<Passage*>& open_;
  Buffer outward_ = {};
  Buffer inward_ = {};
};

class AsioRelay final : public Relay {
 public:
  explicit AsioRelay(const std::string& address)
      : acceptor_(io_, *resolver_
                            .resolve(WithoutBrackets(HostOf(address)),
                                     address.substr(address.rfind(':') + 1))
                            .begin()) {
    Accept();
    thread_ = std::jthread([this] { io_.run(); });
  }
  AsioRelay(const AsioRelay&) = delete;
  AsioRelay& operator=(const AsioRelay&) = delete;
  ~AsioRelay() override { io_.stop(); }

  void SendTo(std::string host, std::string port) override {
    asio::post(io_, [this, host = std::move(host), port = std::move(port)] {
      for (Passage* passage : open_) passage->Close();
      host_ = WithoutBrackets(host);
      port_ = port;
    });
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket caller) {
      if (!error && !host_.empty() && !port_.empty()) {
        resolver_.async_resolve(host_, port_,
                                [passage = std::make_shared<Passage>(std::move(caller), open_)](
                                    error_code unknown, const tcp::resolver::results_type& target) {
                                  if (!unknown) passage->Connect(target);
                                });
      }
      // An error, such as a lack of descriptors, would come again at once.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](error_code) { Accept(); });
    });
  }

  std::set<Passage*> open_;  // It outlives the handlers that own them.
  std::string host_;
  std::string port_;
  asio::io_context io_;
  tcp::resolver resolver_{io_};
  asio::steady_timer pause_{io_};
  tcp::acceptor acceptor_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Relay>> Relay::Start(const std::string& address,
                                                    const std::string& flag) {
  try {
    return std::make_unique<AsioRelay>(address);
  } catch (const boost::system::system_error& error) {
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, ": ",
                                                      error.code().message(), "; change ", flag));
  }
}

}  // namespace gpugate
