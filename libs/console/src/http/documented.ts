import { applyDecorators, SetMetadata } from '@nestjs/common';
import type { Fields } from './input.js';

interface Documentation {
  readonly query?: Fields;
  readonly headers?: Fields;
  readonly body?: Fields;
  /** Status to meaning. */
  readonly responses: Readonly<Record<number, string>>;
}

function parameters(place: 'query' | 'header', fields: Fields = {}) {
  return Object.entries(fields).map(([name, { description, required = false, ...schema }]) => ({
    name,
    in: place,
    description,
    required,
    schema,
  }));
}

/** As in `@ApiBody`, `type` must be there, and `schema` overrides it. */
function bodyParameter(fields: Fields) {
  const entries = Object.entries(fields);
  const properties = Object.fromEntries(
    entries.map(([name, { required: _, ...schema }]) => [name, schema]),
  );
  const required = entries.filter(([, field]) => field.required).map(([name]) => name);
  const schema = {
    type: 'object',
    properties,
    additionalProperties: false,
    ...(required.length > 0 && { required }),
  };
  return { in: 'body', type: String, required: required.length > 0, schema };
}

/** Leaves what the decorators of @nestjs/swagger would, so that the package is not needed. */
export function Documented(
  summary: string,
  { query, headers, body, responses }: Documentation,
): MethodDecorator {
  const described = Object.entries(responses).map(([status, description]) => [
    status,
    { description },
  ]);
  return applyDecorators(
    SetMetadata('swagger/apiOperation', { summary }),
    SetMetadata('swagger/apiResponse', Object.fromEntries(described)),
    SetMetadata('swagger/apiParameters', [
      ...parameters('query', query),
      ...parameters('header', headers),
      ...(body ? [bodyParameter(body)] : []),
    ]),
  );
}

export const Tagged = () => SetMetadata('swagger/apiUseTags', ['Toolgate']);
export const Undocumented = () => SetMetadata('swagger/apiExcludeController', [true]);
/** `bearer` is the name that `DocumentBuilder.addBearerAuth()` gives by default. */
export const DocumentedBearer = () => SetMetadata('swagger/apiSecurity', [{ bearer: [] }]);
