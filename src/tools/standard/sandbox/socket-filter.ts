// Codex filters sockets only for a command that has no network at all. A command that joins its conversation's loopback, or
// that may use the network, gets this filter instead. Without it, it could connect to any Unix socket that it can see, such
// as Docker's, because a read-only mount does not prevent that.

const SYSTEM_CALLS = {
  // `refused` are ptrace, process_vm_readv, process_vm_writev, and io_uring_setup, whose rings can open sockets too.
  x64: { arch: 0xc000003e, socket: 41, socketpair: 53, refused: [101, 310, 311, 425] },
  arm64: { arch: 0xc00000b7, socket: 198, socketpair: 199, refused: [117, 270, 271, 425] },
};
/** From here on, the numbers are those of the x32 interface. */
const FIRST_X32_CALL = 0x40000000;

const [AF_INET, AF_INET6, AF_NETLINK, NETLINK_ROUTE] = [2, 10, 16, 0];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];

/** Offsets in the kernel's `seccomp_data`. */
const [NUMBER, ARCH, FIRST_ARGUMENT, SECOND_ARGUMENT, THIRD_ARGUMENT] = [0, 4, 16, 24, 32];

/** One instruction of classic BPF. A jump skips that many instructions. */
type Instruction = readonly [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];
/** The call fails with EPERM. */
const REFUSE: Instruction = [0x06, 0, 0, 0x00050001];
const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const mask = (bits: number): Instruction => [0x54, 0, 0, bits];
const when = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const unless = (value: number, then: Instruction): Instruction[] => [[0x15, 1, 0, value], then];
const from = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];

/** The seccomp program, as bubblewrap reads it. Throws on a processor that it has no numbers for. */
export function socketFilter(): Buffer {
  if (process.arch !== 'x64' && process.arch !== 'arm64') throw new Error(`No socket filter for ${process.arch}.`);
  const { arch, socket, socketpair, refused } = SYSTEM_CALLS[process.arch];
  const program = [
    load(ARCH),
    ...unless(arch, REFUSE),
    load(NUMBER),
    ...from(FIRST_X32_CALL, REFUSE),
    ...refused.flatMap((number) => when(number, REFUSE)),
    ...when(
      socket,
      load(FIRST_ARGUMENT),
      ...when(AF_INET, ALLOW),
      ...when(AF_INET6, ALLOW),
      // Dev servers list the network interfaces when they start.
      ...when(AF_NETLINK, load(THIRD_ARGUMENT), ...when(NETLINK_ROUTE, ALLOW)),
      REFUSE,
    ),
    // One end of a pair of datagram sockets could still send to any address.
    ...when(
      socketpair,
      load(SECOND_ARGUMENT),
      mask(SOCK_TYPE_MASK),
      ...when(SOCK_STREAM, ALLOW),
      ...when(SOCK_SEQPACKET, ALLOW),
      REFUSE,
    ),
    ALLOW,
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, skipIfTrue, skipIfFalse, value]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * index);
    bytes.set([skipIfTrue, skipIfFalse], 8 * index + 2);
    bytes.writeUInt32LE(value, 8 * index + 4);
  }
  return bytes;
}
