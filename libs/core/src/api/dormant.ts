/** Shared by the ESM and CommonJS builds, since a command and its application may each load one. */
const DORMANT = Symbol.for('toolgate.dormant');

/**
 * For a command that imports an application in order to read its declarations. No Toolgate that is
 * made from now on can start, so none opens its store, recovers a run or delivers an event.
 */
export function keepNewToolgatesDormant(): void {
  Reflect.set(globalThis, DORMANT, true);
}

/** For the command's own Toolgate, which `make` must construct before it awaits anything. */
export function awake<T>(make: () => T): T {
  const wereDormant = newToolgatesAreDormant();
  Reflect.deleteProperty(globalThis, DORMANT);
  try {
    return make();
  } finally {
    if (wereDormant) keepNewToolgatesDormant();
  }
}

export const newToolgatesAreDormant = () => Reflect.has(globalThis, DORMANT);
