/** Variables for the user, locale and toolchains. It is an allowlist, because no list of secrets could be complete. */
const ORDINARY =
  /^(HOME|USER|LOGNAME|SHELL|TZ|LANG|LANGUAGE|LC_\w+|\w*PATH|\w+_(HOME|ROOT)|GOROOT|SDKROOT|CC|CXX|VIRTUAL_ENV|CONDA_PREFIX|NVM_DIR|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$/;
const OURS_OR_SECRET = /^(MEANWHILE|CODEX)_|KEY|SECRET|TOKEN|PASSW|CREDENTIAL/i;
/** What an approved command needs to reach the network as the user does. */
const PROXY = /^(HTTPS?|ALL|NO)_PROXY$/i;

/** The part of the host's environment that a command gets. */
export function commandEnvironment(reach: 'loopback' | 'network' | 'unsandboxed'): NodeJS.ProcessEnv {
  const passes = (name: string) =>
    (ORDINARY.test(name) && !OURS_OR_SECRET.test(name)) ||
    (reach !== 'loopback' && PROXY.test(name)) ||
    (reach === 'unsandboxed' && name === 'SSH_AUTH_SOCK');
  const inherited = Object.entries(process.env).filter(([name]) => passes(name));
  return { ...Object.fromEntries(inherited), TERM: 'dumb', NO_COLOR: '1', PAGER: 'cat', PYTHONUNBUFFERED: '1' };
}
