// Load this with `node --import` to start a process's clock at the time in CLOCK_START. The clock then runs as usual.
const RealDate = Date;
const aheadMs = RealDate.parse(process.env.CLOCK_START) - RealDate.now();
const now = () => RealDate.now() + aheadMs;

globalThis.Date = new Proxy(RealDate, {
  construct: (_, values, type) => Reflect.construct(RealDate, values.length > 0 ? values : [now()], type),
  get: (_, name) => (name === 'now' ? now : RealDate[name]),
});
