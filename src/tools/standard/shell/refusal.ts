import type { Access } from '../access/access.js';
import { homes } from '../access/home.js';
import { contains, existing, isInAny } from '../access/paths.js';

const READ_ONLY = /read-only file system|\bEROFS\b|resource busy|\bEBUSY\b/i;
const DENIED = /permission denied|operation not permitted|\bEACCES\b|\bEPERM\b/i;
const MISSING = /no such file|not found|cannot find|\bENOENT\b/i;

const LEAVE = 'To get past that, set unsandboxed, which asks the user.';
const LEAVE_IF_NEED_BE = 'Only if that is not enough, set unsandboxed.';

/**
 * A note for the model if a command's output looks like a refusal by the sandbox, whose own errors do not say so. It is
 * only advice, so a wrong guess does no harm.
 */
export function refusalNote(access: Access, output: string, writes: boolean): string | undefined {
  const lines = output.split('\n');
  const notes = [];
  const isRefusedWrite = lines.some((line) => READ_ONLY.test(line) || DENIED.test(line));
  if (isRefusedWrite) notes.push(writeNote(access, writes));
  if (lines.some((line) => DENIED.test(line) || (MISSING.test(line) && namesHiddenPath(access, line)))) {
    notes.push(
      "The sandbox hides the host's data and logins, and the user's home except for toolchains and git settings. " +
        'The user can show a path of the home with --readable PATH, or the option `readable`.',
    );
  }
  const leave = isRefusedWrite && !writes ? LEAVE_IF_NEED_BE : LEAVE;
  return notes.length > 0 ? `(${[...notes, leave].join(' ')})` : undefined;
}

function writeNote(access: Access, writes: boolean): string {
  if (!writes) return 'The workspace is read-only unless you set write, which asks the user.';
  const paths = access.readOnly().flatMap(({ paths }) => paths.map((path) => path.slice(access.root.length + 1)));
  const listed = paths.length > 5 ? [...paths.slice(0, 5), `${paths.length - 5} more`] : paths;
  const own = paths.length > 0 ? `, or to what the host itself uses: ${listed.join(', ')}` : '';
  return `The sandbox lets a command write only to the workspace and $TMPDIR, and not to any .git${own}.`;
}

function namesHiddenPath(access: Access, line: string): boolean {
  const spelled = [...homes(), ...existing(homes())];
  const outside = line.replaceAll(`${access.root}/`, '');
  if (/(^|[\s'"`])\.\.\//.test(outside)) return spelled.some((home) => contains(home, access.root));
  const paths = spelled.flatMap((home) => (outside.includes(home) ? outside.slice(outside.indexOf(home)) : []));
  return paths.some((path) => !isInAny(access.toolchains(), path));
}
