const FENCE = /^( *)(`{3,})(.*)\n([\s\S]*?)^ *\2`* *$/gm;

const lineAt = (text, index) => text.slice(0, index).split('\n').length;

/** The fenced blocks of a page. `line` is that of a block's first line of code. */
export function codeBlocks(page) {
  return [...page.matchAll(FENCE)].map((match) => ({
    info: match[3].trim(),
    code: match[4],
    line: lineAt(page, match.index) + 1,
  }));
}

/** A page with its fenced blocks blanked, so that lines keep their numbers. */
const prose = (page) => page.replace(FENCE, (block) => block.replace(/.+/g, ''));

/** The targets of inline links, images, reference definitions and `href` or `src` attributes. */
export function links(page) {
  const text = prose(page).replace(/`[^`\n]*`/g, '');
  const found = text.matchAll(/\]\(<?([^\s)>]+)|^\[[^\]^]+\]: +(\S+)|\b(?:href|src)="([^"]+)"/gm);
  return [...found].map((match) => ({
    target: match[1] ?? match[2] ?? match[3],
    line: lineAt(text, match.index),
  }));
}

/** The anchors that GitHub gives a page's headings. */
export function anchors(page) {
  const found = new Set();
  for (const [, heading] of prose(page).matchAll(/^#{1,6} +(.+)$/gm)) {
    const slug = heading
      .replace(/\]\([^)]*\)/g, '')
      .trim()
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; found.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    found.add(anchor);
  }
  return found;
}
