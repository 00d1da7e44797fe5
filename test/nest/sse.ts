/** The events of a finished server-sent stream. */
export async function eventsOf(response: Response) {
  const frames = (await response.text()).split('\n\n').filter((frame) => frame.includes('data: '));
  return frames.map((frame) => ({
    type: /^event: (.*)$/m.exec(frame)[1],
    data: JSON.parse(/^data: (.*)$/m.exec(frame)[1]),
  }));
}
