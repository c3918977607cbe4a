/** Somebody who uses one conversation through the public API for one life of the host, and never waits for it. */
export class User {
  chat;
  #world;
  #host;
  #runtime;
  #witness;
  #viewer;
  #hasClosed = false;

  constructor(world, host, runtime, witness) {
    this.#world = world;
    this.#host = host;
    this.#runtime = runtime;
    this.#witness = witness;
  }

  get seesEverything() {
    return this.#viewer.isCurrent();
  }

  /** What they might do next. */
  choices() {
    const { commands } = this.#world.profile;
    const kinds = this.chat ? Object.entries(commands) : [['open', this.#witness.isPending('open') ? 0 : 1]];
    return kinds.map(([kind, weight]) => ({
      label: `user: ${kind} ${this.#witness.id}`,
      weight,
      run: () => this[kind](),
    }));
  }

  open() {
    this.#do('open', this.#runtime.conversation(this.#witness.id), (chat) => {
      if (this.chat || this.#world.closing) return;
      this.chat = chat;
      void this.#watch();
    });
  }

  send() {
    const { random } = this.#world;
    const { id } = this.#witness;
    // A key goes with one text, so using it again is a repeat of the same message.
    const key = random.chance(0.4) ? `key${random.below(6)}` : undefined;
    const padding = !key && random.chance(0.3) ? ' pad'.repeat(random.below(700)) : '';
    const text = `<${id}:${key ?? this.#world.unique('message')}>${padding}`;
    this.#do('send', this.chat.send(text, { key }), this.#witness.sending(text));
  }

  stop() {
    this.#do('stop', this.chat.stop(), this.#witness.finishing('stop'));
  }

  settled() {
    this.#do('settled', this.chat.settled(), this.#witness.finishing('settled'));
  }

  retry() {
    this.#do('retry', this.chat.retry());
  }

  close() {
    this.#hasClosed = true;
    this.#do('close', this.chat.close());
  }

  cancel() {
    const { calls } = this.#witness;
    const callId = this.#someCall();
    if (!callId) return;
    calls.asked(callId, 'cancel');
    this.#do('cancel', this.chat.cancel(callId), () =>
      this.#witness.require(!calls.open().includes(callId), 'cancel', 'cancel resolved, and the call is still open.'),
    );
  }

  decide(callId = this.#undecided()[0] ?? this.#someCall()) {
    if (!callId) return;
    const approved = this.#world.random.chance(0.6);
    this.#witness.calls.asked(callId, approved ? 'approve' : 'deny');
    this.#do('decide', this.chat.decide(callId, approved));
  }

  /** Does what the status asks of them. Returns false if that is nothing. */
  unblock() {
    if (!this.chat) this.open();
    else if (this.#undecided().length > 0) this.decide();
    else if (this.chat.status().stall) this.retry();
    else return false;
    return true;
  }

  #undecided() {
    return this.chat.status().calls.flatMap(({ callId, approval }) => (approval ? [callId] : []));
  }

  #someCall() {
    const { random } = this.#world;
    const { calls } = this.#witness;
    const seen = new Set(this.chat.status().calls.map(({ callId }) => callId));
    return random.pick(random.chance(0.8) ? [...seen] : calls.all().filter((callId) => !calls.open().includes(callId)));
  }

  async #do(kind, promise, check) {
    const witness = this.#witness;
    const command = { kind };
    witness.pending.add(command);
    if (['send', 'retry', 'stop'].includes(kind)) witness.turns.nudged();
    const [{ status, value, reason }] = await Promise.allSettled([promise]);
    witness.pending.delete(command);
    if (!this.#host.alive) return;
    if (status === 'fulfilled') check?.(value);
    else witness.require(this.#expects(reason, kind), 'commands', `${kind} was refused: ${reason.stack}`);
  }

  #expects(error, kind) {
    if (error.code === 'closed') return this.#world.closing || (kind === 'settled' && this.#hasClosed);
    if (error.code === 'store_failed') return this.#witness.hasSeenStoreFail;
    return kind === 'settled' && this.#witness.turns.stalls.has(error.code);
  }

  async #watch() {
    this.#viewer = this.#witness.viewer();
    for await (const event of this.chat.events()) if (this.#host.alive) this.#viewer.check(event);
  }
}
