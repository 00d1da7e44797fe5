// Few services have a code for these two failures, so they are known by their wording.

const anyOf = (...patterns: RegExp[]) =>
  new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const OVERFLOW = anyOf(
  // OpenAI, vLLM, SGLang, llama.cpp, LM Studio, Ollama, Mistral, MiniMax and most others.
  /context[ _](length|window|size|limit|overflow)|ContextWindowExceeded/,
  // Anthropic, Bedrock, Z.ai, Cohere.
  /(prompt|input|conversation|messages?) (is |are |was )?too (long|large)/,
  /request_too_large|too many (input |total text )?(tokens|bytes)/,
  // Gemini, Copilot, Azure, Z.ai, Volcengine.
  /(input|prompt|message|total)[ _](tokens?|length)[^.]{0,60}exceed/,
  /exceeds? (the )?max(imum)? (number of tokens|(allowed )?(input|prompt|message) (length|tokens))/,
  /prompt exceeds max|max_prompt_tokens_exceeded/,
  // xAI, Groq and Cerebras, Moonshot, DashScope, vLLM, TGI.
  /maximum prompt length/,
  /reduce the length of the (messages|prompt|input)/,
  /exceeded model token limit/,
  /range of input length/,
  /longer than the maximum model length/,
  /`inputs` (tokens \+ `max_new_tokens` must be|must have less than)/,
);

/** Bedrock says "Too many tokens" of a rate limit as well. */
const THROTTLED = /please wait|throttl/i;

/** Whether an error says that the request does not fit the model's window. */
export const isOverflow = (text: string) => OVERFLOW.test(text) && !THROTTLED.test(text);

const FILTERED = anyOf(
  // OpenAI, Azure, Moonshot, LiteLLM. Azure's `content_filter_error` means that the filter is down.
  /"(content_filter|moderation_blocked|(cyber|bio)_policy)\\*"/,
  /content_?policy_?violation|ResponsibleAIPolicyViolation|content management policy/,
  /flagged (as potentially violating|for)/,
  // Anthropic, xAI, DeepSeek, DashScope, Z.ai, MiniMax, Gemini.
  /blocked by content filtering/,
  /content violates usage guidelines/,
  /content exists risk/,
  /data_?inspection_?failed/,
  /unsafe or sensitive content|不安全或敏感内容/,
  /(input|output) new_sensitive/,
  /PROHIBITED_CONTENT/,
);

/** Whether an error says that a content filter stopped the request or its reply. */
export const isFiltered = (text: string) => FILTERED.test(text);
