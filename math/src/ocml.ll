; OCML returns a second result through a pointer to private memory, a type that Rust lacks.

declare double @modf(double, ptr)
define double @__ocml_modf_f64(double %x, ptr addrspace(5) %private) {
  %whole = addrspacecast ptr addrspace(5) %private to ptr
  %fraction = call double @modf(double %x, ptr %whole)
  ret double %fraction
}

declare double @remquo(double, double, ptr)
define double @__ocml_remquo_f64(double %x, double %y, ptr addrspace(5) %private) {
  %quotient = addrspacecast ptr addrspace(5) %private to ptr
  %rest = call double @remquo(double %x, double %y, ptr %quotient)
  ret double %rest
}

define double @__ocml_sincos_f64(double %x, ptr addrspace(5) %private) {
  %cosine = call double @__ocml_cos_f64(double %x)
  store double %cosine, ptr addrspace(5) %private
  %sine = call double @__ocml_sin_f64(double %x)
  ret double %sine
}
declare double @__ocml_cos_f64(double)
declare double @__ocml_sin_f64(double)

declare float @modff(float, ptr)
define float @__ocml_modf_f32(float %x, ptr addrspace(5) %private) {
  %whole = addrspacecast ptr addrspace(5) %private to ptr
  %fraction = call float @modff(float %x, ptr %whole)
  ret float %fraction
}

declare float @remquof(float, float, ptr)
define float @__ocml_remquo_f32(float %x, float %y, ptr addrspace(5) %private) {
  %quotient = addrspacecast ptr addrspace(5) %private to ptr
  %rest = call float @remquof(float %x, float %y, ptr %quotient)
  ret float %rest
}

define float @__ocml_sincos_f32(float %x, ptr addrspace(5) %private) {
  %cosine = call float @__ocml_cos_f32(float %x)
  store float %cosine, ptr addrspace(5) %private
  %sine = call float @__ocml_sin_f32(float %x)
  ret float %sine
}
declare float @__ocml_cos_f32(float)
declare float @__ocml_sin_f32(float)
