/** Rejects with the code `ETIMEDOUT` if `work` takes longer than `ms`. */
export function within<Result>(ms: number, work: Promise<Result>, onTimeout?: () => void) {
  return new Promise<Result>((resolve, reject) => {
    const timer = setTimeout(() => {
      onTimeout?.();
      reject(Object.assign(new Error(`No answer within ${ms} ms.`), { code: 'ETIMEDOUT' }));
    }, ms);
    void work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}
