/** What a command can ask for and stay in the sandbox. Each is a field of the shell's input. */
export const SANDBOX_PERMISSIONS = ['write', 'git', 'network'] as const;

export type Permission = (typeof SANDBOX_PERMISSIONS)[number] | 'unsandboxed';

export type PermissionFields = { readonly [Name in Permission]?: boolean };

/** What a call asks for, each of which needs approval. Leaving the sandbox includes all the rest. */
export function permissionsOf(input: PermissionFields): Permission[] {
  return input.unsandboxed === true ? ['unsandboxed'] : SANDBOX_PERMISSIONS.filter((name) => input[name] === true);
}
