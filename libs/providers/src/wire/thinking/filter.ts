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

/** What stands between two tags in a sentence about them. */
const CONNECTIVE = /^ ?(and|or|\/|\.\.\.|…) ?$/;

/**
 * Takes reasoning out of a reply's text, however that is cut into pieces. Reasoning is a block that
 * opens the reply or a line, or all that precedes a closing tag whose opening one was in the
 * prompt. A tag in a sentence, in quotes or in code is only a mention.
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
  /** The last two characters before the point that is being read. */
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
    } else if (block) this.dropReasoning();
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
    return !this.first || (this.lineIsBlank && !tag.ordinary && !this.fenced);
  }

  private closesPrompt(tag: ThinkingTag, next: string): boolean {
    // An answer in JSON can hold any text.
    if (tag.ordinary || this.fenced || this.mentioned.has(tag) || /[{[]/.test(this.first)) {
      return false;
    }
    if (this.lineIsBlank) return true;
    const previous = this.before.slice(-1);
    if (previous === ' ') return /[.!?] /.test(this.before) && next === '\n';
    if (next === '\n' || /[.!?。]/.test(previous)) return true;
    return !QUOTE.test(previous) && !/[ ,.。，]/.test(next);
  }

  private dropReasoning(): void {
    this.found ??= 'tagged';
    if (!this.first) this.answer = this.fresh = '';
    this.afterReasoning = this.lineIsBlank = true;
  }

  private add(piece: string): void {
    if (!piece) return;
    this.before = (piece.length > 1 ? piece : this.before + piece).slice(-2);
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
