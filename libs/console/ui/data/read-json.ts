/** Reads what the viewer has typed or pasted. `subject` names it in the error. */
export function readJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${subject} is not valid JSON. ${(error as Error).message}`, { cause: error });
  }
}
