import { isDeepStrictEqual } from 'node:util';
import { argumentText } from '../calls.js';
import { fieldsOf, isFields, textOf, tryParse, type Fields } from '../json.js';

interface OpenCall {
  id: string;
  name: string;
  /** The pieces of its arguments that were not blank. */
  readonly pieces: string[];
  /** Whether the last piece came with the call's name, as a restatement of it does. */
  restated: boolean;
  readonly opaque: Fields;
}

/** Puts streamed calls together. Servers differ in how they mark a call, and some say it twice. */
export class CallFragments {
  private readonly calls: OpenCall[] = [];
  private readonly atIndex = new Map<unknown, OpenCall>();

  /** @param addOpaque Gathers the fields of a fragment that its service wants back. */
  constructor(private readonly addOpaque: (target: Fields, fragment: Fields) => void) {}

  get begun(): boolean {
    return this.calls.length > 0;
  }

  add(fragment: Fields): void {
    const id = textOf(fragment.id);
    const part = fieldsOf(fragment.function);
    const name = textOf(part.name);
    const args = argumentText(part.arguments);
    let call = fragment.index == null ? this.calls.at(-1) : this.atIndex.get(fragment.index);
    if (!call || opensAnother(call, id, name, args)) {
      call = { id, name, pieces: [], restated: false, opaque: {} };
      this.calls.push(call);
      this.atIndex.set(fragment.index, call);
    }
    call.id ||= id;
    call.name ||= name;
    if (args) {
      call.pieces.push(args);
      call.restated = name !== '';
    }
    this.addOpaque(call.opaque, fragment);
  }

  /** The `tool_calls` of the whole message. A call that came again under its own id counts once. */
  finish(): Fields[] {
    const latest = new Map<string, { name: string; arguments: string }>();
    return this.calls.flatMap((call) => {
      const { id, name, opaque } = call;
      const made = { name, arguments: argumentsOf(call) };
      const before = latest.get(id);
      if (id && before?.name === name && sameJson(before.arguments, made.arguments)) return [];
      latest.set(id, made);
      return { ...opaque, id, function: made };
    });
  }
}

/** Gemini and Ollama send parallel calls under one index, and Gemini may give them no ids. */
function opensAnother(open: OpenCall, id: string, name: string, args: string): boolean {
  // Some servers make up a new id for each piece of the arguments.
  if (id && open.id) return id !== open.id && (name !== '' || args === '');
  if (!name || !open.name) return false;
  if (name !== open.name) return true;
  if (!args.startsWith('{') || !open.pieces.at(-1)?.trimEnd().endsWith('}')) return false;
  // Servers that send calls in one piece and without ids do not repeat them.
  const mayRepeat = open.pieces.length > 1 || open.id !== '';
  return !(mayRepeat && sameJson(open.pieces.join(''), args));
}

const isObject = (text: string) => isFields(tryParse(text));

function sameJson(a: string, b: string): boolean {
  return a === b || (isObject(a) && isDeepStrictEqual(tryParse(a), tryParse(b)));
}

/**
 * The pieces, joined. If that is no object, it may be because the server said the same thing twice.
 * Pieces that disagree stay as they came, so that the call fails and the model is told.
 */
function argumentsOf({ pieces, restated }: OpenCall): string {
  const joined = pieces.join('');
  const last = pieces.at(-1);
  if (last === undefined || pieces.length === 1 || isObject(joined)) return joined;

  // `{}` may hold the arguments' place before or after them.
  const real = joined.replace(/^\{\}/, '');
  const earlier = real.slice(0, -last.length);
  if (isObject(real)) return real;
  if (last === '{}' && isObject(earlier)) return earlier;
  if (!isObject(last)) return joined;
  if (sameJson(earlier, last) || (restated && last.startsWith(earlier))) return last;
  const cumulative = pieces.length > 2 && pieces.every((piece) => last.startsWith(piece));
  return cumulative ? last : joined;
}
