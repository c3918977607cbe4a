import { userInfo } from 'node:os';

/** The name of the system user, which history records with each decision. */
export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container can run under a user ID that has no account.
    return undefined;
  }
}
