import { useEffect, useState } from 'preact/hooks';

/** Makes a hook that gives a large module, and loads it when a component first needs it. It gives nothing until then. */
export function lazyModule<Module>(load: () => Promise<Module>): (needed: boolean) => Module | undefined {
  let loaded: Module | undefined;
  return function useModule(needed) {
    const [module, setModule] = useState(loaded);
    useEffect(() => {
      if (!needed || module) return;
      load().then(
        (found) => {
          loaded = found;
          setModule(found);
        },
        // The text can be read without it.
        () => undefined,
      );
    }, [needed]);
    return module;
  };
}
