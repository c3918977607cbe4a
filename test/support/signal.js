/** Signals a process, unless it has ended. Any process can end between the moment it is found and the signal. */
export function signalIfRunning(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
