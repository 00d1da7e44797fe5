import {
  BadRequestException,
  createParamDecorator,
  UnsupportedMediaTypeException,
} from '@nestjs/common';
import { requestOf } from './request.js';

/** The fields of a query or a body, as JSON Schemas. They are both documented and enforced. */
export type Fields = Readonly<
  Record<
    string,
    {
      readonly type?: 'string' | 'boolean' | 'integer' | 'object';
      readonly enum?: readonly string[];
      readonly description: string;
      readonly required?: true;
    }
  >
>;

function read(given: object, fields: Fields): object {
  const names = Object.keys(fields);
  // A misspelt field would lose a comment or widen a filter.
  if (Object.keys(given).some((name) => !names.includes(name))) {
    throw new BadRequestException(
      `There is an unknown field. This route takes: ${names.join(', ') || 'none'}.`,
    );
  }
  const entries = Object.entries(given).filter(([, value]) => value !== null);
  const values = Object.fromEntries<unknown>(entries);
  for (const [name, { type, required, enum: choices }] of Object.entries(fields)) {
    const value = values[name];
    if (!type || (value === undefined && !required)) continue;
    if (
      typeof value !== (type === 'integer' ? 'number' : type) ||
      (choices && !choices.includes(value as string))
    ) {
      throw new BadRequestException(
        `\`${name}\` must be ${choices ? `one of ${choices.join(', ')}` : `of type ${type}`}.`,
      );
    }
  }
  return values;
}

/** The query. An empty parameter counts as absent, as a form would send it. */
export const QueryOf = createParamDecorator((fields: Fields, context) => {
  const given = Object.entries(requestOf(context).query).filter(([, value]) => value !== '');
  const typed = given.map(([name, value]) => [
    name,
    fields[name]?.type === 'integer' ? Number(value) : value,
  ]);
  return read(Object.fromEntries(typed), fields);
});

/** The body, which may be left out. Only JSON is taken, which no HTML form can send. */
export const BodyOf = createParamDecorator((fields: Fields, context) => {
  const { headers, body } = requestOf(context);
  const type = headers['content-type'];
  const empty = !Number(headers['content-length']) && !headers['transfer-encoding'];
  if (type === undefined ? !empty : !/^application\/json\s*(;|$)/i.test(type)) {
    throw new UnsupportedMediaTypeException('The body must be application/json.');
  }
  if (empty) return read({}, fields);
  if (typeof body !== 'object' || body === null || Array.isArray(body)) {
    throw new BadRequestException(
      'The body must be a JSON object, and the application must parse JSON.',
    );
  }
  return read(body, fields);
});

export const PAGE: Fields = {
  limit: { type: 'integer', description: 'From 1 to 200. The default is 50.' },
  cursor: { type: 'string', description: 'The `nextCursor` of the page before.' },
};

export const REASON: Fields = {
  reason: { type: 'string', required: true, description: 'Why. It is kept with the run.' },
};
