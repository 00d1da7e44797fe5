/** How the store knows a tool or an operation, whatever it is called now. It is settled before any run. */
export interface Lineage {
  /**
   * The name in its keys, which is the first that it had. Replicas on both sides of a rename
   * therefore make the same keys, and nothing stored has to move.
   */
  storedAs: string;
  /** Its other names, by which stored runs may call it. */
  otherNames: readonly string[];
}

/** A lineage as far as its declaration tells. */
export function lineageOf(name: string, formerNames?: readonly string[]): Lineage {
  return { storedAs: name, otherNames: Array.isArray(formerNames) ? formerNames : [] };
}

/** Whether a name in a stored run means this tool or operation. */
export function hasHadName(named: { name: string; lineage: Lineage }, name: string): boolean {
  return named.name === name || named.lineage.otherNames.includes(name);
}
