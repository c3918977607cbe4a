// Preloaded into the reference MCP server, which would listen on every address and cannot tell which port it got.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (port, callback) {
  this.once('listening', () => process.send(this.address()));
  return listen.call(this, Number(port), '127.0.0.1', callback);
};
