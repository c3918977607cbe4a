// These replace the globals in the bundle. With the real ones, the garbage collector would take part in deciding a run.

class StrongRef<T> {
  readonly deref: () => T;

  constructor(target: T) {
    this.deref = () => target;
  }
}

class IdleRegistry {
  register(): void {}
}

export { IdleRegistry as FinalizationRegistry, StrongRef as WeakRef };
