import { lock, type Driver } from './driver.js';
import { insertRow } from './insert.js';
import { statement, type Sql } from './statement.js';

export const selectSettings = statement(({ db }: Sql<object>) =>
  db.selectFrom('toolgate_settings').select(['name', 'value']),
);

export const insertSetting = statement((q: Sql<{ name: string; value: string }>) =>
  insertRow(q, 'toolgate_settings', { name: q.arg('name'), value: q.arg('value') }).onConflict(
    (conflict) => conflict.doNothing(),
  ),
);

const deleteSettings = statement(({ db, dialect, arg }: Sql<{ names: readonly string[] }>) =>
  db.deleteFrom('toolgate_settings').where(dialect.isIn('name', arg('names'))),
);

export async function replaceSettings(
  driver: Driver,
  names: readonly string[],
  setting: { name: string; value: string },
): Promise<void> {
  await driver.transaction(function* () {
    yield* lock(['settings']);
    yield deleteSettings({ names: [...names, setting.name] });
    yield insertSetting(setting);
  }, true);
  await driver.scrub?.();
}
