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
