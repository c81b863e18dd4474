//! The grammars' names for their nodes and fields, in one vocabulary.

/// What a piece of syntax is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Other,
    /// Named or not.
    Function,
    /// A class, struct, enum, interface or trait, or a block of methods for one.
    Type,
    /// An inline module.
    Module,
    Import,
    /// A decorator, attribute or annotation.
    Attribute,
    Block,
    /// An expression that stands as a statement.
    Statement,
    /// An `if`, as a statement or an expression.
    Branch,
    /// One arm of a `match` or `switch`.
    Case,
    Loop,
    Try,
    Catch,
    With,
    Throw,
    Return,
    Assert,
    /// Or the declaration of a variable.
    Assignment,
    /// Of a function or a macro.
    Call,
    Arguments,
    /// A field of a value, or a name within a path.
    Member,
    /// A unary or binary operator with its operands.
    Operation,
    /// A key with its value.
    Pair,
    /// Parentheses, or a list of one or more expressions.
    Group,
    Name,
    Number,
    Text,
    /// `true`, `false` or a language's null.
    Constant,
    /// Or an operator.
    Keyword,
}

/// What a piece is to its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    None,
    Name,
    Callee,
    Parameters,
    /// A function's result type.
    Result,
    Body,
    Condition,
    Alternative,
    /// What is assigned to or matched against, or a key.
    Left,
    Right,
}

pub(super) fn role(kind: &str) -> Role {
    use Role::*;
    match kind {
        "identifier"
        | "field_identifier"
        | "property_identifier"
        | "type_identifier"
        | "package_identifier"
        | "shorthand_property_identifier"
        | "shorthand_property_identifier_pattern"
        | "shorthand_field_identifier"
        | "private_property_identifier"
        | "blank_identifier"
        | "constant" => Name,
        "integer"
        | "float"
        | "number"
        | "integer_literal"
        | "float_literal"
        | "int_literal"
        | "number_literal"
        | "decimal_integer_literal"
        | "decimal_floating_point_literal"
        | "real_literal" => Number,
        "string"
        | "template_string"
        | "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal"
        | "char_literal"
        | "rune_literal"
        | "character_literal"
        | "regex" => Text,
        "true" | "false" | "none" | "null" | "nil" | "undefined" | "boolean_literal"
        | "null_literal" => Constant,
        "call"
        | "call_expression"
        | "new_expression"
        | "macro_invocation"
        | "method_invocation"
        | "invocation_expression"
        | "object_creation_expression" => Call,
        "argument_list" | "arguments" | "token_tree" => Arguments,
        "attribute"
        | "member_expression"
        | "field_expression"
        | "selector_expression"
        | "scoped_identifier"
        | "field_access"
        | "member_access_expression" => Member,
        "binary_expression"
        | "binary_operator"
        | "boolean_operator"
        | "comparison_operator"
        | "not_operator"
        | "unary_expression"
        | "unary_operator"
        | "binary" => Operation,
        "block" | "statement_block" | "compound_statement" | "body_statement" | "class_body"
        | "declaration_list" => Block,
        "expression_statement" => Statement,
        "function_definition"
        | "function_item"
        | "function_declaration"
        | "function_expression"
        | "method_definition"
        | "method_declaration"
        | "generator_function"
        | "generator_function_declaration"
        | "arrow_function"
        | "lambda"
        | "lambda_expression"
        | "closure_expression"
        | "func_literal"
        | "constructor_declaration"
        | "method" => Function,
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "class"
        | "struct_item"
        | "enum_item"
        | "trait_item"
        | "impl_item"
        | "interface_declaration"
        | "type_declaration" => Type,
        "mod_item" => Module,
        "import_statement"
        | "import_from_statement"
        | "future_import_statement"
        | "use_declaration"
        | "import_declaration"
        | "package_clause"
        | "using_directive"
        | "preproc_include" => Import,
        "decorator"
        | "attribute_item"
        | "inner_attribute_item"
        | "annotation"
        | "marker_annotation"
        | "attribute_list" => Attribute,
        "if_statement"
        | "if_expression"
        | "elif_clause"
        | "conditional_expression"
        | "ternary_expression"
        | "if"
        | "unless" => Branch,
        "match_arm" | "case_clause" | "switch_case" | "expression_case" | "case_statement" => Case,
        "for_statement"
        | "for_in_statement"
        | "for_expression"
        | "while_statement"
        | "while_expression"
        | "loop_expression"
        | "enhanced_for_statement"
        | "foreach_statement" => Loop,
        "try_statement" => Try,
        "except_clause" | "catch_clause" => Catch,
        "with_statement" => With,
        "raise_statement" | "throw_statement" => Throw,
        "return_statement" | "return_expression" => Return,
        "assert_statement" => Assert,
        "assignment"
        | "assignment_expression"
        | "assignment_statement"
        | "augmented_assignment"
        | "let_declaration"
        | "variable_declarator"
        | "short_var_declaration"
        | "const_item"
        | "static_item"
        | "const_spec"
        | "var_spec" => Assignment,
        "pair" | "keyed_element" | "keyword_argument" | "field_initializer" => Pair,
        "parenthesized_expression" | "expression_list" | "literal_element" | "argument" => Group,
        _ => Other,
    }
}

pub(super) fn slot(field: &str, parent: Role) -> Slot {
    match (field, parent) {
        ("name" | "pattern" | "left" | "key" | "field", Role::Assignment | Role::Pair)
        | ("pattern" | "value", Role::Case) => Slot::Left,
        ("value" | "right", Role::Assignment | Role::Pair) => Slot::Right,
        ("function" | "macro" | "constructor" | "method" | "name", Role::Call) => Slot::Callee,
        ("name", _) => Slot::Name,
        ("parameters", _) => Slot::Parameters,
        ("return_type" | "result", _) => Slot::Result,
        ("body" | "consequence", _) => Slot::Body,
        ("condition", _) => Slot::Condition,
        ("alternative", _) => Slot::Alternative,
        _ => Slot::None,
    }
}
