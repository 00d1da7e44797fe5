/** Work in flight that a shutdown should wait for. */
export class TaskSet {
  /** Nobody waits any longer, so tasks should give up. */
  abandoned = false;
  private readonly tasks = new Set<Promise<unknown>>();

  track<T>(task: Promise<T>): Promise<T> {
    const forget = () => this.tasks.delete(task);
    this.tasks.add(task);
    task.then(forget, forget);
    return task;
  }

  async idle(): Promise<void> {
    while (this.tasks.size > 0) await Promise.allSettled(this.tasks);
  }
}
