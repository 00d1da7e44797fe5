import { sha256, type Section } from './format.js';

const DEPTH = 9;

/** Runs in one checkpoint. Each may be another tenant's, and so a leaf of its own. */
export const MAX_RUNS = 2 ** DEPTH;

const leafOf = ({ tenant, runs }: Section) => sha256(JSON.stringify([tenant, runs]));

/** Sorting the pair spares a proof from saying where its leaf is. */
const parentOf = (a: string, b: string) => sha256(a < b ? `node ${a} ${b}` : `node ${b} ${a}`);

/**
 * A Merkle tree over a checkpoint's sections. Its depth is fixed and its gaps are filled from the
 * salt, so one tenant's proof does not even show whether there are other tenants.
 */
export class SectionTree {
  readonly root: string;
  private readonly levels: string[][] = [];

  constructor(sections: readonly Section[], salt: string) {
    let nodes = sections.map(leafOf);
    for (let depth = 0; depth < DEPTH; depth++) {
      const level = nodes.length % 2 === 0 ? nodes : [...nodes, sha256(`gap ${depth} ${salt}`)];
      this.levels.push(level);
      nodes = Array.from({ length: level.length / 2 }, (_, index) =>
        parentOf(level[2 * index]!, level[2 * index + 1]!),
      );
    }
    // No sections, or too many, give something that equals no signed root.
    this.root = nodes.join();
  }

  proof(index: number): string[] {
    return this.levels.map((level, depth) => level[(index >> depth) ^ 1]!);
  }
}

export function rootFromProof(section: Section): string {
  return (section.proof ?? []).reduce(parentOf, leafOf(section));
}
