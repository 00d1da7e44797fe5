/** The marks that a model puts around reasoning which its server leaves in the text. */
export interface ThinkingTag {
  readonly open: string;
  readonly close: string;
  /** It is also an ordinary XML element, so it marks reasoning only at the start of a reply. */
  readonly ordinary?: boolean;
}

const element = (name: string, ordinary = false) => ({
  open: `<${name}>`,
  close: `</${name}>`,
  ordinary,
});

const TAGS: readonly ThinkingTag[] = [
  element('think'),
  element('seed:think'),
  element('mm:think'),
  element('thinking', true),
  // Gemini's compatible endpoint, and gpt-oss on Bedrock.
  element('thought', true),
  element('reasoning', true),
  // Magistral, Kimi, Command, Gemma and gpt-oss, on a server with no parser for them.
  { open: '[THINK]', close: '[/THINK]' },
  { open: '◁think▷', close: '◁/think▷' },
  { open: '<|START_THINKING|>', close: '<|END_THINKING|>' },
  { open: '<|channel>thought', close: '<channel|>' },
  { open: '<|channel|>analysis<|message|>', close: '<|channel|>final<|message|>' },
];

/** Each tag, by both of its marks. */
export const TAG_BY_MARK: ReadonlyMap<string, ThinkingTag> = new Map(
  TAGS.flatMap((tag) => [tag.open, tag.close].map((mark) => [mark, tag])),
);

/** A pattern's source that matches any of these texts. */
export const anyText = (texts: Iterable<string>) =>
  [...texts].map((text) => text.replace(/[|[\]]/g, '\\$&')).join('|');

const ANY_MARK = new RegExp(anyText(TAG_BY_MARK.keys()));

export const hasThinkingTag = (text: string) => ANY_MARK.test(text);
