const MOST_PICTURES = 10_000;
/** One failure that gives no reason may be chance. */
const FAILURES_TO_REFUSE = 2;
/** So may two, in a short outage. A picture is tried again after this long. */
const SUSPECTED_MS = 60_000;

type Verdict = 'accepted' | 'refused' | { readonly failures: number; readonly until: number };

/** Which pictures a model's server has accepted and which it refuses, by their digests. */
export class PictureRecord {
  readonly #verdicts = new Map<string, Verdict>();

  isRefused(digest: string): boolean {
    const verdict = this.#verdicts.get(digest);
    if (typeof verdict !== 'object') return verdict === 'refused';
    return verdict.failures >= FAILURES_TO_REFUSE && Date.now() < verdict.until;
  }

  accepted(digest: string): void {
    this.#set(digest, 'accepted');
  }

  /** The server's error was about pictures. Those that it has accepted before are blamed only if there are no others. */
  refused(digests: readonly string[]): void {
    const untried = digests.filter((digest) => this.#verdicts.get(digest) !== 'accepted');
    for (const digest of untried.length > 0 ? untried : digests) this.#set(digest, 'refused');
  }

  /** A request with this picture failed, and the server gave no reason. */
  suspected(digest: string): void {
    const verdict = this.#verdicts.get(digest);
    if (typeof verdict === 'string') return;
    this.#set(digest, { failures: (verdict?.failures ?? 0) + 1, until: Date.now() + SUSPECTED_MS });
  }

  /** The request failed without the picture too, so the picture was not the cause. */
  cleared(digest: string): void {
    this.#verdicts.delete(digest);
  }

  #set(digest: string, verdict: Verdict): void {
    this.#verdicts.set(digest, verdict);
    const [oldest = ''] = this.#verdicts.keys();
    if (this.#verdicts.size > MOST_PICTURES) this.#verdicts.delete(oldest);
  }
}
