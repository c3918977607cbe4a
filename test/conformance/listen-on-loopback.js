// Preloaded into the conformance suite, whose servers would listen on every address. They read their port at once, and only
// `_listen2` binds to a given address without a look-up in between.
import { Server } from 'node:net';

const { _listen2: bind } = Server.prototype;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, '127.0.0.1', port, 4, ...rest);
};
