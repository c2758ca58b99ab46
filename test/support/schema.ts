import { Ajv2020 } from 'ajv/dist/2020.js';
import schema from '../../schema/output-v1.json' with { type: 'json' };

function checkerOf(source: object): (document: unknown) => string[] {
  const validate = new Ajv2020({ allErrors: true, strictTypes: false }).compile(source);
  return (document) =>
    validate(document)
      ? []
      : (validate.errors ?? []).map(
          (error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
        );
}

const closedDefinitions = JSON.parse(JSON.stringify(schema.$defs), (_, value) =>
  value?.type === 'object' ? { ...value, additionalProperties: false } : value,
);

/** Against the schema as it is published, which allows later additions. */
export const publishedSchemaErrors = checkerOf(schema);

/** Also refuses a field that the schema lacks, so that our own output cannot get ahead of it. */
export const schemaErrors = checkerOf({ ...schema, $defs: closedDefinitions });
