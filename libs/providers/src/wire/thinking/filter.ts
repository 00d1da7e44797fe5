import { anyText, TAG_BY_MARK, type ThinkingTag } from './tags.js';

const FENCE = '```';
const MARKS = [FENCE, ...TAG_BY_MARK.keys()];
const MARK = new RegExp(anyText(MARKS), 'g');

/** The starts of marks, and whole marks too: what a mark means depends on the character after it. */
const UNDECIDED = new RegExp(
  `(?:${anyText(new Set(MARKS.flatMap((mark) => Array.from(mark, (_, i) => mark.slice(0, i + 1)))))})$`,
);
const LONGEST_MARK = Math.max(...MARKS.map((mark) => mark.length));

const QUOTE = /[`"'“‘「(]/;

/** The end of a sentence, which "e.g." is not. */
const SENTENCE_END = /(?<!\.\w)[.!?。！？] ?$/;

/** What stands between two tags in a sentence about them. */
const CONNECTIVE = /^ ?(and|or|\/|\.\.\.|…) ?$/;

/**
 * Takes reasoning out of a reply's text, however that is cut into pieces. Reasoning is a block that
 * opens the reply, a line or a sentence, or all that precedes a closing tag whose opening one was in
 * the prompt. A tag in a sentence, in quotes or in code is only a mention.
 */
export class ThinkingFilter {
  /** The answer so far. It starts again at a closing tag that nothing opened. */
  answer = '';
  /** Whether any reasoning was found, and whether it had no opening tag. */
  found?: 'tagged' | 'unopened';
  /** The end of the answer, which `take` has not returned yet. */
  private fresh = '';
  private undecided = '';
  private block?: { readonly tag: ThinkingTag; text: string };
  /** The last few characters before the point that is being read. */
  private before = '';
  /** The answer's first character that is not white space. */
  private first = '';
  private lineIsBlank = true;
  private afterReasoning = false;
  private fenced = false;
  private readonly mentioned = new Set<ThinkingTag>();

  push(piece: string): void {
    this.read(this.undecided + piece, false);
  }

  /** @param called Whether the reply has calls, before which models often leave a block open. */
  end(called: boolean): void {
    this.read(this.undecided, true);
    const { block } = this;
    this.block = undefined;
    // "<think> is a tag that…" is a sentence. Reasoning starts on a new line, or with no gap.
    if (block && !called && /^( [^\sA-Z]|[,.:])/.test(block.text)) {
      this.add(block.tag.open + block.text);
    } else if (block) {
      this.dropReasoning();
      // With no other closing tag, the one that stood between quotes was real after all.
      const at = block.text.lastIndexOf(block.tag.close);
      if (at >= 0 && !called) this.add(block.text.slice(at + block.tag.close.length));
    }
  }

  /** What has been added to the answer since the last call. White space may yet precede a tag. */
  take(): string {
    if (!this.first) return '';
    const { fresh } = this;
    this.fresh = '';
    return fresh;
  }

  private read(text: string, last: boolean): void {
    let from = 0;
    for (const { 0: mark, index } of text.matchAll(MARK)) {
      const end = index + mark.length;
      if (end === text.length && !last) break;
      this.add(text.slice(from, index));
      this.readMark(mark, text.charAt(end));
      from = end;
    }
    const tail = text.slice(Math.max(from, text.length - LONGEST_MARK));
    this.undecided = last ? '' : (UNDECIDED.exec(tail)?.[0] ?? '');
    this.add(text.slice(from, text.length - this.undecided.length));
  }

  private readMark(mark: string, next: string): void {
    const tag = TAG_BY_MARK.get(mark);
    const { block } = this;
    if (block) {
      const quoted = QUOTE.test(next) && this.before.endsWith(next);
      if (mark !== block.tag.close || quoted) return this.add(mark);
      this.block = undefined;
      if (CONNECTIVE.test(block.text)) this.add(block.tag.open + block.text + mark);
      else this.dropReasoning();
    } else if (!tag) {
      this.fenced = !this.fenced;
      this.add(mark);
    } else if (mark === tag.open && this.opens(tag)) {
      this.block = { tag, text: '' };
    } else if (mark === tag.close && this.closesPrompt(tag, next)) {
      this.first = '';
      this.found = 'unopened';
      this.dropReasoning();
    } else {
      if (mark === tag.open) this.mentioned.add(tag);
      else this.mentioned.delete(tag);
      this.add(mark);
    }
  }

  private opens(tag: ThinkingTag): boolean {
    if (!this.first) return true;
    if (tag.ordinary || this.fenced) return false;
    return this.lineIsBlank || (!this.mayBeJson() && SENTENCE_END.test(this.before));
  }

  /** A string in JSON can hold any text, but cannot start a line. */
  private mayBeJson(): boolean {
    return /[{[]/.test(this.first);
  }

  private closesPrompt(tag: ThinkingTag, next: string): boolean {
    if (tag.ordinary || this.fenced || this.mentioned.has(tag)) return false;
    if (this.lineIsBlank) return true;
    if (this.mayBeJson()) return false;
    const previous = this.before.slice(-1);
    if (previous === ' ') return /[.!?] $/.test(this.before) && next === '\n';
    if (next === '\n' || /[.!?。]/.test(previous)) return true;
    return !QUOTE.test(previous) && !/[ ,.。，]/.test(next);
  }

  private dropReasoning(): void {
    this.found ??= 'tagged';
    if (!this.first) this.answer = this.fresh = '';
    // After a sentence, the white space that follows the block is all that parts it from the next.
    this.afterReasoning = !/\S/.test(this.answer.slice(-1));
    this.lineIsBlank = true;
  }

  private add(piece: string): void {
    if (!piece) return;
    this.before = (this.before + piece.slice(-4)).slice(-4);
    if (this.block) {
      this.block.text += piece;
      return;
    }
    const text = this.afterReasoning ? piece.trimStart() : piece;
    if (!text) return;
    this.afterReasoning = false;
    this.first ||= text.trimStart().charAt(0);
    const lineStart = text.lastIndexOf('\n') + 1;
    this.lineIsBlank = (lineStart > 0 || this.lineIsBlank) && !/\S/.test(text.slice(lineStart));
    this.answer += text;
    this.fresh += text;
  }
}
