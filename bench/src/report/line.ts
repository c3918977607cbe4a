/** The samples of one contender. Tables show their medians. */
export interface Line {
  readonly label: string;
  readonly ms: readonly number[];
  readonly requests?: readonly number[];
  readonly input?: readonly number[];
  readonly uncached?: readonly number[];
}
