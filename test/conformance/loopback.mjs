// Loaded before the official suite, whose servers would listen on every interface. A host name would
// bind too late for it, since it reads the port at once, so each gets a handle that is bound already.
import net from 'node:net';

// oxlint-disable-next-line typescript/unbound-method
const { listen } = net.Server.prototype;
net.Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port === 0 ? net._createServerHandle('127.0.0.1', 0, 4) : port, ...rest);
};
