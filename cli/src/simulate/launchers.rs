//! Writes the functions that libomptarget calls as kernels. Each starts a launch on the simulator.
//!
//! The other side of these calls is `sim/image/src/launch.rs`.

use super::PREFIX;
use super::module::{Function, Module, NAME, size_of_type};
use crate::ptx::pattern;

/// Added to a kernel's name, to name the function that each lane runs.
pub const BODY_SUFFIX: &str = ".lane";

/// The function that shows the simulator each variable in shared memory.
fn shared_variable_list(module: &Module) -> String {
    let kind = format!(r"[\[{{<].*?[\]}}>]|%{NAME}|\w+");
    let variables = module.find(&format!(
        r"(?m)^@({NAME}) = (?:\w+ )*addrspace\(3\) global ({kind}) (?:undef|poison|zeroinitializer|null|false|0)"
    ));
    let add = |[name, kind]: [&str; 2]| {
        let size = size_of_type(kind);
        format!(
            "call void @{PREFIX}add_shared_variable(ptr %list, ptr addrspace(3) @{name}, i64 {size})\n"
        )
    };
    let calls: String = variables.into_iter().map(add).collect();
    format!(
        "declare void @{PREFIX}add_shared_variable(ptr, ptr, i64)
        define internal void @warpstack.shared_variables(ptr %list) {{
        {calls}ret void
        }}\n"
    )
}

/// Every parameter of a kernel is a pointer or a 64-bit integer, and so can be passed as the latter.
fn launcher(module: &Module, kernel: &Function) -> String {
    let name = kernel.name;
    let count = pattern(&format!("%{NAME}[,)]")).find_iter(kernel.header()).count();
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>();
    let parameters = each(&|n| format!("i64 %value{n}")).join(", ");
    let places = each(&|n| format!("%at{n} = getelementptr i64, ptr %array, i64 {n}\n")).concat();
    let loads = each(&|n| format!("%value{n} = load i64, ptr %at{n}\n")).concat();
    let stores = each(&|n| format!("store i64 %value{n}, ptr %at{n}\n")).concat();
    let environment = format!("@{name}_kernel_environment");
    let is_bare = !module.ir.contains(&format!("\n{environment} = "));
    let environment = if is_bare { "null" } else { &environment };
    let length = name.len() + 1;
    format!(
        "@{name}.name = private constant [{length} x i8] c\"{name}\\00\"
        @{name}.description = private constant [4 x ptr] [ptr @{name}.name, ptr @{name}.enter,
            ptr {environment}, ptr @warpstack.shared_variables]
        define internal void @{name}.enter(ptr %array) uwtable {{
        {places}{loads}call void @{name}{BODY_SUFFIX}({parameters})
        ret void
        }}
        define protected void @{name}({parameters}, ptr %request) uwtable {{
        %array = alloca [{count} x i64]
        {places}{stores}call void @{PREFIX}launch(ptr @{name}.description, ptr %array, ptr %request)
        ret void
        }}\n"
    )
}

/// The IR that launches the kernels of `module`.
pub fn for_kernels(module: &Module) -> String {
    let kernels = module.functions().filter(Function::is_kernel);
    let launchers: String = kernels.map(|kernel| launcher(module, &kernel)).collect();
    let variables = shared_variable_list(module);
    format!("declare void @{PREFIX}launch(ptr, ptr, ptr)\n{variables}{launchers}")
}
